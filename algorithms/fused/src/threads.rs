//! Shares a wide layer's work among the threads of the surrounding `rayon` pool. The work is cut
//! only between numbers that do not depend on each other, so the cuts change no bit.

use rayon::prelude::*;

/// About 20 µs of multiplications, below which waking another thread gains nothing.
const MIN_PRODUCTS: usize = 1 << 20;
/// The same for a pass over a table, in numbers. It is a whole number of the widest vectors.
pub(crate) const PIECE: usize = 1 << 16;

/// How many pieces to cut so many multiplications into. There are a few for each thread, so that
/// one which is late or busy holds up little.
#[inline]
pub(crate) fn pieces(products: usize) -> usize {
    if products < 4 * MIN_PRODUCTS {
        return 1;
    }
    match rayon::current_num_threads() {
        1 => 1,
        threads => (products / MIN_PRODUCTS).min(4 * threads),
    }
}

/// Does `work` on each piece, side by side if there are several pieces and several threads.
#[inline]
pub(crate) fn for_each<T: Send>(
    pieces: impl ExactSizeIterator<Item = T>,
    work: impl Fn(T) + Send + Sync,
) {
    if pieces.len() > 1 && rayon::current_num_threads() > 1 {
        pieces.collect::<Vec<T>>().into_par_iter().with_max_len(1).for_each(work);
    } else {
        pieces.for_each(work);
    }
}

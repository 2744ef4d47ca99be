//! The matrix product behind the forward and backward passes.
//!
//! A tile of the result stays in registers while numbers of the left matrix are broadcast against
//! vectors of the right one. Nothing is packed, as that gains nothing at these sizes. Each element
//! is summed in order, so a row's result does not depend on the batch around it.

use rlgrid_network::Activation;

use super::Lanes;
use crate::matrix::{Matrix, View};
use crate::threads;

/// Longer sums are taken in stages, so that a panel of the right matrix stays in the first cache.
const STAGE: usize = 128;
/// About this much of the left matrix is taken at a time, so that it stays in the second cache.
const BLOCK_FLOATS: usize = 24 << 10;
/// A multiple of every tile's height.
const WHOLE_TILES: usize = 48;
/// The least width of one thread's part of a result. It is a multiple of every tile's width.
const STRIPE: usize = 128;

/// What happens to each sum.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Finish {
    Store,
    Tanh,
    Relu,
    /// The result's place holds an output of tanh; store the sum times the slope there.
    TanhSlope,
    /// The same for ReLU.
    ReluSlope,
}

impl Finish {
    /// An activation and its slope, if there are kernels for it.
    pub fn of(activation: Activation) -> Option<(Self, Self)> {
        match activation {
            Activation::Tanh => Some((Self::Tanh, Self::TanhSlope)),
            Activation::Relu => Some((Self::Relu, Self::ReluSlope)),
            _ => None,
        }
    }
}

/// `finish(left · right + bias)`.
#[derive(Clone, Copy)]
pub(crate) struct Product<'a> {
    pub left: View<'a>,
    pub right: &'a Matrix,
    pub bias: Option<&'a Matrix>,
    pub finish: Finish,
}

impl<'a> Product<'a> {
    pub fn new(left: View<'a>, right: &'a Matrix) -> Self {
        Self { left, right, bias: None, finish: Finish::Store }
    }

    /// Writes the first `left.rows` rows of `result`.
    pub fn write<S: Lanes>(&self, simd: S, result: &mut Matrix) {
        let Self { left, right, bias, finish } = *self;
        assert!(left.is_in_bounds() && left.columns <= right.rows());
        assert!(left.rows <= result.rows() && result.columns() == right.columns());
        assert!(bias.is_none_or(|bias| bias.values().len() >= right.columns()));
        let in_vectors = |floats| floats / S::F32_LANES;
        let whole = Cursor {
            simd,
            rows: left.rows,
            depth: left.columns,
            left: left.values.as_ptr(),
            left_steps: [left.row_step, left.column_step],
            right: right.values().as_ptr().cast(),
            right_step: in_vectors(right.stride()),
            start: bias.map(|bias| (bias.values().as_ptr().cast(), 0)),
            result_step: in_vectors(result.stride()),
            result: result.values_mut().as_mut_ptr().cast(),
            finish,
        };
        let columns = right.columns();
        match threads::pieces(left.rows * left.columns * columns) {
            // SAFETY: the bounds were asserted above, and a `Matrix` is aligned for any vector.
            1 => unsafe { whole.stages(in_vectors(columns)) },
            pieces => {
                // Stripes come first, so that each thread reads only its own part of the weights.
                let width = columns.div_ceil(pieces).next_multiple_of(STRIPE);
                let stripes = columns.div_ceil(width);
                let height = left.rows.div_ceil(pieces / stripes).next_multiple_of(WHOLE_TILES);
                let blocks = (0..stripes * left.rows.div_ceil(height)).map(|block| {
                    let (row, column) = (block / stripes * height, block % stripes * width);
                    let corner = whole.below(row).beside(in_vectors(column));
                    let block = Cursor { rows: corner.rows.min(height), ..corner };
                    (block, in_vectors(width.min(columns - column)))
                });
                // SAFETY: the blocks lie within those bounds, and no two share a number of the result.
                threads::for_each(blocks, |(block, vectors)| unsafe { block.stages(vectors) });
            }
        }
        if finish == Finish::Tanh {
            super::elementwise::tanh(simd, result);
        }
    }
}

/// What is left of a product, from one corner on. Checking bounds in every tile would cost as much
/// as a short sum, so these are pointers.
#[derive(Clone, Copy)]
struct Cursor<S: Lanes> {
    simd: S,
    rows: usize,
    /// The terms in each sum.
    depth: usize,
    left: *const f32,
    /// To the next row, and to the next term.
    left_steps: [usize; 2],
    right: *const S::f32s,
    right_step: usize,
    /// What the sums start from if not zero, and the step to its next row.
    start: Option<(*const S::f32s, usize)>,
    result: *mut S::f32s,
    result_step: usize,
    finish: Finish,
}

// SAFETY: a cursor only reads its inputs, and `Product::write` gives each its own part of the result.
unsafe impl<S: Lanes> Send for Cursor<S> {}

impl<S: Lanes> Cursor<S> {
    /// What is left below the first `rows`.
    #[inline(always)]
    fn below(self, rows: usize) -> Self {
        Self {
            rows: self.rows - rows,
            left: self.left.wrapping_add(rows * self.left_steps[0]),
            result: self.result.wrapping_add(rows * self.result_step),
            start: self.start.map(|(start, step)| (start.wrapping_add(rows * step), step)),
            ..self
        }
    }

    /// What is left beside the first `vectors` of every row.
    #[inline(always)]
    fn beside(self, vectors: usize) -> Self {
        Self {
            right: self.right.wrapping_add(vectors),
            result: self.result.wrapping_add(vectors),
            start: self.start.map(|(start, step)| (start.wrapping_add(vectors), step)),
            ..self
        }
    }

    /// Writes `vectors` vectors of every row, `STAGE` terms of the sums at a time.
    ///
    /// # Safety
    /// As for [`panels`](Self::panels).
    unsafe fn stages(mut self, vectors: usize) {
        // A slope needs what the result held, so no partial sum may go there.
        while self.depth > STAGE && !matches!(self.finish, Finish::TanhSlope | Finish::ReluSlope) {
            // SAFETY: these are the first `STAGE` terms.
            unsafe { Self { depth: STAGE, finish: Finish::Store, ..self }.blocks(vectors) };
            self.depth -= STAGE;
            self.left = self.left.wrapping_add(STAGE * self.left_steps[1]);
            self.right = self.right.wrapping_add(STAGE * self.right_step);
            self.start = Some((self.result.cast_const(), self.result_step));
        }
        // SAFETY: these are the rest.
        unsafe { self.blocks(vectors) };
    }

    /// Writes `vectors` vectors of every row, a block of rows at a time.
    ///
    /// # Safety
    /// As for [`panels`](Self::panels).
    unsafe fn blocks(mut self, vectors: usize) {
        let height = BLOCK_FLOATS.div_ceil(self.depth.max(1)).next_multiple_of(WHOLE_TILES);
        while self.rows > height {
            // SAFETY: these are the first `height` rows.
            unsafe { Self { rows: height, ..self }.panels(vectors) };
            self = self.below(height);
        }
        // SAFETY: these are the rest.
        unsafe { self.panels(vectors) };
    }

    /// Writes `vectors` vectors of every row.
    ///
    /// # Safety
    /// `left` must hold `rows` by `depth` numbers, `right` `depth` by `vectors` vectors, and `start`
    /// and `result` `rows` by `vectors`.
    unsafe fn panels(mut self, mut vectors: usize) {
        while vectors > 0 {
            // A tile, a row of the right matrix and a broadcast number must fit in the registers,
            // and a tile needs eight sums to hide the latency of each.
            // SAFETY: no panel is wider than what is left.
            let width = unsafe {
                match vectors {
                    8.. if self.rows == 1 => self.panel::<1, 8>(),
                    4.. if S::REGISTER_COUNT >= 32 => self.panel::<6, 4>(),
                    4.. if self.rows == 2 => self.panel::<2, 4>(),
                    2.. => self.panel::<6, 2>(),
                    _ => self.panel::<8, 1>(),
                }
            };
            vectors -= width;
            self = self.beside(width);
        }
    }

    /// Writes `WIDTH` vectors of every row, and returns `WIDTH`.
    ///
    /// # Safety
    /// As for [`panels`](Self::panels) of `WIDTH` vectors.
    #[inline(never)]
    unsafe fn panel<const HEIGHT: usize, const WIDTH: usize>(&self) -> usize {
        self.simd.run(
            #[inline(always)]
            move || {
                let mut rest = *self;
                // SAFETY: no tile is taller than what is left.
                unsafe {
                    // Two tiles of four rows run faster than one of six and one of two.
                    while rest.rows >= HEIGHT && (HEIGHT, rest.rows) != (6, 8) {
                        rest.tile::<HEIGHT, WIDTH>();
                    }
                    while rest.rows > 0 {
                        match rest.rows {
                            5 if HEIGHT > 5 => rest.tile::<5, WIDTH>(),
                            4.. if HEIGHT > 4 => rest.tile::<4, WIDTH>(),
                            3 if HEIGHT > 3 => rest.tile::<3, WIDTH>(),
                            2.. if HEIGHT > 2 => rest.tile::<2, WIDTH>(),
                            _ => rest.tile::<1, WIDTH>(),
                        }
                    }
                }
            },
        );
        WIDTH
    }

    /// Writes one tile, and moves below it.
    ///
    /// # Safety
    /// As for [`panel`](Self::panel), with at least `HEIGHT` rows left.
    #[inline(always)]
    unsafe fn tile<const HEIGHT: usize, const WIDTH: usize>(&mut self) {
        let Self { simd, mut left, left_steps: [row_step, term_step], mut right, .. } = *self;
        let (zero, one) = (simd.splat_f32s(0.0), simd.splat_f32s(1.0));
        let mut sums = [[zero; WIDTH]; HEIGHT];
        if let Some((start, step)) = &mut self.start {
            for sums in &mut sums {
                // SAFETY: this is one of the first `HEIGHT` rows.
                *sums = unsafe { *start.cast() };
                *start = start.wrapping_add(*step);
            }
        }
        for _ in 0..self.depth {
            // SAFETY: this is one of the first `depth` rows.
            let factors: [S::f32s; WIDTH] = unsafe { *right.cast() };
            for (row, sums) in sums.iter_mut().enumerate() {
                // SAFETY: this is one of the first `depth` numbers in one of the first `HEIGHT` rows.
                let number = simd.splat_f32s(unsafe { *left.wrapping_add(row * row_step) });
                for (sum, &factor) in sums.iter_mut().zip(&factors) {
                    *sum = simd.mul_add_e_f32s(number, factor, *sum);
                }
            }
            left = left.wrapping_add(term_step);
            right = right.wrapping_add(self.right_step);
        }

        macro_rules! store {
            (|$sum:ident, $old:pat_param| $value:expr) => {
                for sums in &sums {
                    // SAFETY: this is one of the first `HEIGHT` rows, and nothing else refers to it.
                    let places: &mut [S::f32s; WIDTH] = unsafe { &mut *self.result.cast() };
                    for (place, &$sum) in places.iter_mut().zip(sums) {
                        let $old = *place;
                        *place = $value;
                    }
                    self.result = self.result.wrapping_add(self.result_step);
                }
            };
        }
        match self.finish {
            // A tile leaves no registers for the constants of tanh, which gets a pass of its own.
            Finish::Store | Finish::Tanh => store!(|sum, _| sum),
            Finish::Relu => store!(|sum, _| simd.at_least(zero, sum)),
            Finish::TanhSlope => {
                store!(|sum, y| simd.mul_f32s(sum, simd.negate_mul_add_e_f32s(y, y, one)));
            }
            Finish::ReluSlope => {
                store!(|sum, y| simd.select_f32s(simd.less_than_f32s(zero, y), sum, zero));
            }
        }
        self.left = self.left.wrapping_add(HEIGHT * row_step);
        self.rows -= HEIGHT;
    }
}

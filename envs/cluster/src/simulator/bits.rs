//! Sets of small numbers as words of bits.

pub(super) const WORD: usize = 64;

/// The word that holds a member, and its bit in that word.
pub(super) fn locate(member: usize) -> (usize, u64) {
    (member / WORD, 1 << (member % WORD))
}

/// The members in word number `word`, lowest first.
pub(super) fn members(word: usize, mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let member = (bits != 0).then(|| word * WORD + bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        member
    })
}

/// The lowest `count` of the set bits.
pub(super) fn lowest(bits: u64, count: u32) -> u64 {
    if bits.count_ones() <= count {
        return bits;
    }
    bits ^ (0..count).fold(bits, |rest, _| rest & (rest - 1))
}

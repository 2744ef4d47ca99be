//! LU factorisation of a matrix with a symmetric pattern, whose entries are numbers or 2x2 blocks.
//!
//! The caller numbers the rows in elimination order. Nothing allocates once the buffers have grown
//! to the largest pattern met.

/// Row-major.
pub(super) type Block = [f64; 4];

/// An entry of a matrix.
pub(super) trait Entry: Copy {
    /// The matching part of a vector.
    type Value: Copy;

    fn invert(self) -> Self;
    fn multiply(self, other: Self) -> Self;
    fn subtract(self, other: Self) -> Self;
    fn apply(self, value: Self::Value) -> Self::Value;
    /// `from`, less this entry applied to `value`.
    fn deduct(self, from: Self::Value, value: Self::Value) -> Self::Value;
}

/// Where a matrix and its factors keep their entries: the diagonal; then each entry above it,
/// followed by its mirror image.
#[derive(Clone, Debug, Default)]
pub(super) struct Layout {
    size: usize,
    /// One bit per entry above the diagonal, `words` to a row.
    pattern: Vec<u64>,
    words: usize,
    /// Row `k` has the entries `starts[k]..starts[k + 1]` above the diagonal.
    starts: Vec<usize>,
    columns: Vec<usize>,
    /// The entries that elimination updates, in the order in which it does.
    updates: Vec<u32>,
}

impl Layout {
    /// Lays out a matrix with these pairs of off-diagonal entries, and the fill of its factors.
    pub fn shape(&mut self, size: usize, edges: impl Iterator<Item = [usize; 2]>) {
        let words = size.div_ceil(64);
        (self.size, self.words) = (size, words);
        self.pattern.clear();
        self.pattern.resize(size * words, 0);
        edges.for_each(|[a, b]| self.mark(a.min(b), a.max(b)));
        self.starts.clear();
        self.columns.clear();
        for row in 0..size {
            let start = self.columns.len();
            self.starts.push(start);
            for word in 0..words {
                let mut bits = self.pattern[row * words + word];
                while bits != 0 {
                    self.columns.push(64 * word + bits.trailing_zeros() as usize);
                    bits &= bits - 1;
                }
            }
            // A row's fill reaches every later row through its parent in the elimination tree.
            for entry in start + 1..self.columns.len() {
                self.mark(self.columns[start], self.columns[entry]);
            }
        }
        self.starts.push(self.columns.len());
        self.updates.clear();
        for pivot in 0..size {
            let later = &self.columns[self.starts[pivot]..self.starts[pivot + 1]];
            for &row in later {
                for &column in later {
                    self.updates.push(self.places(row, column)[0] as u32);
                }
            }
        }
    }

    fn mark(&mut self, row: usize, column: usize) {
        self.pattern[row * self.words + column / 64] |= 1 << (column % 64);
    }

    /// How many entries are kept.
    pub fn entries(&self) -> usize {
        self.size + 2 * self.columns.len()
    }

    /// Where an entry of the pattern is kept, and where its mirror image is.
    pub fn places(&self, row: usize, column: usize) -> [usize; 2] {
        if row == column {
            return [row; 2];
        }
        let (first, last) = (row.min(column), row.max(column));
        let start = self.starts[first];
        let entry = start + self.columns[start..].iter().take_while(|&&at| at != last).count();
        let above = self.size + 2 * entry;
        [above + usize::from(row > column), above + usize::from(row < column)]
    }

    /// Replaces a matrix by its factors. A singular pivot leaves non-finite numbers in them.
    pub fn factorise<E: Entry>(&self, matrix: &mut [E]) {
        let mut updates = self.updates.iter();
        for pivot in 0..self.size {
            let inverse = matrix[pivot].invert();
            matrix[pivot] = inverse;
            let entries = self.starts[pivot]..self.starts[pivot + 1];
            for below in entries.clone().map(|entry| self.size + 2 * entry + 1) {
                let factor = matrix[below].multiply(inverse);
                matrix[below] = factor;
                for (entry, &target) in entries.clone().zip(&mut updates) {
                    let product = factor.multiply(matrix[self.size + 2 * entry]);
                    let target = &mut matrix[target as usize];
                    *target = target.subtract(product);
                }
            }
        }
    }

    /// Solves in place, with what [`factorise`](Self::factorise) left.
    pub fn solve<E: Entry>(&self, factors: &[E], values: &mut [E::Value]) {
        let (diagonal, rest) = factors.split_at(self.size);
        let pairs = rest.as_chunks::<2>().0;
        let entries = |row: usize| {
            let range = self.starts[row]..self.starts[row + 1];
            self.columns[range.clone()].iter().zip(&pairs[range])
        };
        for row in 0..self.size {
            let known = values[row];
            for (&later, [_, below]) in entries(row) {
                values[later] = below.deduct(values[later], known);
            }
        }
        for row in (0..self.size).rev() {
            let rest = entries(row)
                .fold(values[row], |rest, (&later, [above, _])| above.deduct(rest, values[later]));
            values[row] = diagonal[row].apply(rest);
        }
    }
}

impl Entry for f64 {
    type Value = Self;

    fn invert(self) -> Self {
        1.0 / self
    }

    fn multiply(self, other: Self) -> Self {
        self * other
    }

    fn subtract(self, other: Self) -> Self {
        self - other
    }

    fn apply(self, value: Self) -> Self {
        self * value
    }

    fn deduct(self, from: Self, value: Self) -> Self {
        from - self * value
    }
}

impl Entry for Block {
    type Value = [f64; 2];

    fn invert(self) -> Self {
        let [a, b, c, d] = self;
        let scale = 1.0 / (a * d - b * c);
        [d * scale, -b * scale, -c * scale, a * scale]
    }

    fn multiply(self, [e, f, g, h]: Self) -> Self {
        let [a, b, c, d] = self;
        [a * e + b * g, a * f + b * h, c * e + d * g, c * f + d * h]
    }

    fn subtract(self, other: Self) -> Self {
        std::array::from_fn(|at| self[at] - other[at])
    }

    fn apply(self, [x, y]: [f64; 2]) -> [f64; 2] {
        let [a, b, c, d] = self;
        [a * x + b * y, c * x + d * y]
    }

    fn deduct(self, from: [f64; 2], value: [f64; 2]) -> [f64; 2] {
        let [x, y] = self.apply(value);
        [from[0] - x, from[1] - y]
    }
}

#[cfg(test)]
mod tests {
    use rlgrid_core::random::{RngExt, stream};

    use super::*;

    #[test]
    fn solves_random_sparse_systems() {
        let mut layout = Layout::default();
        for seed in 0..40 {
            let mut rng = stream(seed, "matrix", 0);
            let size = rng.random_range(1..150);
            let edges = (0..size).map(|_| [0; 2].map(|_| rng.random_range(0..size)));
            let edges: Vec<_> = edges.filter(|[a, b]| a != b).collect();
            layout.shape(size, edges.iter().copied());
            let truth: Vec<[f64; 2]> = (0..size).map(|_| rng.random()).collect();
            let (mut blocks, mut values) = (vec![[0.0; 4]; layout.entries()], vec![[0.0; 2]; size]);
            let (mut numbers, mut firsts) = (vec![0.0; layout.entries()], vec![0.0; size]);
            let mirrored = edges.iter().flat_map(|&[a, b]| [[a, b], [b, a]]);
            for [row, column] in mirrored.chain((0..size).map(|at| [at, at])) {
                // Dominant, but with a zero where scalar elimination would pivot.
                let block: Block =
                    if row == column { [0.0, 30.0, 20.0, 1.0] } else { rng.random() };
                let [at, mirror] = layout.places(row, column);
                assert_eq!(layout.places(column, row), [mirror, at]);
                blocks[at] = std::array::from_fn(|k| blocks[at][k] + block[k]);
                values[row] = block.deduct(values[row], truth[column].map(|x| -x));
                numbers[at] += block[1];
                firsts[row] += block[1] * truth[column][0];
            }
            layout.factorise(&mut numbers);
            layout.solve(&numbers, &mut firsts);
            assert!(
                firsts.iter().zip(&truth).all(|(x, y)| (x - y[0]).abs() < 1e-10),
                "seed {seed}"
            );
            layout.factorise(&mut blocks);
            layout.solve(&blocks, &mut values);
            let mut pairs = values.as_flattened().iter().zip(truth.as_flattened());
            assert!(pairs.all(|(found, truth)| (found - truth).abs() < 1e-10), "seed {seed}");
        }
    }
}

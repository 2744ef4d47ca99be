//! LU factorisation of a matrix of 2x2 blocks with a symmetric pattern.
//!
//! The caller numbers the rows in elimination order. Nothing allocates once the buffers have grown
//! to the largest pattern met.

/// Row-major.
pub(super) type Block = [f64; 4];

#[derive(Clone, Debug, Default)]
pub(super) struct BlockMatrix {
    size: usize,
    /// One bit per entry above the diagonal, `words` to a row.
    pattern: Vec<u64>,
    words: usize,
    /// Row `k` has the entries `starts[k]..starts[k + 1]` above the diagonal.
    starts: Vec<usize>,
    columns: Vec<usize>,
    /// The diagonal; then, for each entry above it, its block and its mirror image's.
    pub blocks: Vec<Block>,
    /// The blocks that elimination updates, in the order in which it does.
    updates: Vec<u32>,
}

impl BlockMatrix {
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
        self.blocks.resize(size + 2 * self.columns.len(), [0.0; 4]);
        self.updates.clear();
        for pivot in 0..size {
            let later = &self.columns[self.starts[pivot]..self.starts[pivot + 1]];
            for &row in later {
                for &column in later {
                    self.updates.push(self.index(row, column) as u32);
                }
            }
        }
    }

    fn mark(&mut self, row: usize, column: usize) {
        self.pattern[row * self.words + column / 64] |= 1 << (column % 64);
    }

    /// Where an entry of the pattern lies in `blocks`.
    pub fn index(&self, row: usize, column: usize) -> usize {
        if row == column {
            return row;
        }
        let (first, last) = (row.min(column), row.max(column));
        let start = self.starts[first];
        let entry = start + self.columns[start..].iter().take_while(|&&at| at != last).count();
        self.size + 2 * entry + usize::from(row > column)
    }

    /// Replaces the blocks by the factors. A singular pivot leaves non-finite numbers in them.
    pub fn factorise(&mut self) {
        let mut updates = self.updates.iter();
        for pivot in 0..self.size {
            let inverse = invert(self.blocks[pivot]);
            self.blocks[pivot] = inverse;
            let entries = self.starts[pivot]..self.starts[pivot + 1];
            for below in entries.clone().map(|entry| self.size + 2 * entry + 1) {
                let factor = multiply(self.blocks[below], inverse);
                self.blocks[below] = factor;
                for (entry, &target) in entries.clone().zip(&mut updates) {
                    let product = multiply(factor, self.blocks[self.size + 2 * entry]);
                    let target = &mut self.blocks[target as usize];
                    *target = std::array::from_fn(|at| target[at] - product[at]);
                }
            }
        }
    }

    /// Solves in place, after [`factorise`](Self::factorise).
    pub fn solve(&self, values: &mut [[f64; 2]]) {
        let (diagonal, rest) = self.blocks.split_at(self.size);
        let pairs = rest.as_chunks::<2>().0;
        let entries = |row: usize| {
            let range = self.starts[row]..self.starts[row + 1];
            self.columns[range.clone()].iter().zip(&pairs[range])
        };
        for row in 0..self.size {
            let known = values[row];
            for (&later, [_, below]) in entries(row) {
                values[later] = subtract(values[later], apply(below, known));
            }
        }
        for row in (0..self.size).rev() {
            let rest = entries(row).fold(values[row], |rest, (&later, [above, _])| {
                subtract(rest, apply(above, values[later]))
            });
            values[row] = apply(&diagonal[row], rest);
        }
    }
}

fn invert([a, b, c, d]: Block) -> Block {
    let scale = 1.0 / (a * d - b * c);
    [d * scale, -b * scale, -c * scale, a * scale]
}

fn multiply([a, b, c, d]: Block, [e, f, g, h]: Block) -> Block {
    [a * e + b * g, a * f + b * h, c * e + d * g, c * f + d * h]
}

fn apply([a, b, c, d]: &Block, [x, y]: [f64; 2]) -> [f64; 2] {
    [a * x + b * y, c * x + d * y]
}

fn subtract(a: [f64; 2], b: [f64; 2]) -> [f64; 2] {
    [a[0] - b[0], a[1] - b[1]]
}

#[cfg(test)]
mod tests {
    use rlgrid_core::random::{RngExt, stream};

    use super::*;

    #[test]
    fn solves_random_sparse_systems() {
        let mut matrix = BlockMatrix::default();
        for seed in 0..40 {
            let mut rng = stream(seed, "matrix", 0);
            let size = rng.random_range(1..150);
            let edges = (0..size).map(|_| [0; 2].map(|_| rng.random_range(0..size)));
            let edges: Vec<_> = edges.filter(|[a, b]| a != b).collect();
            matrix.shape(size, edges.iter().copied());
            matrix.blocks.fill([0.0; 4]);
            let truth: Vec<[f64; 2]> = (0..size).map(|_| rng.random()).collect();
            let mut values = vec![[0.0; 2]; size];
            let mirrored = edges.iter().flat_map(|&[a, b]| [[a, b], [b, a]]);
            for [row, column] in mirrored.chain((0..size).map(|at| [at, at])) {
                // Dominant, but with a zero where scalar elimination would pivot.
                let block = if row == column { [0.0, 30.0, 20.0, 1.0] } else { rng.random() };
                let at = matrix.index(row, column);
                matrix.blocks[at] = std::array::from_fn(|k| matrix.blocks[at][k] + block[k]);
                values[row] = subtract(values[row], apply(&block, truth[column].map(|x| -x)));
            }
            matrix.factorise();
            matrix.solve(&mut values);
            let mut pairs = values.as_flattened().iter().zip(truth.as_flattened());
            assert!(pairs.all(|(found, truth)| (found - truth).abs() < 1e-10), "seed {seed}");
        }
    }
}

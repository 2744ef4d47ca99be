//! Improves goals by comparing whole layouts, one substation at a time.
//!
//! A useful split moves several elements at once, and moving only some of them does harm. So the
//! critics' gradient leaves the actor where it is, however well they know the split. The search
//! asks them about each layout instead, and the actor is fitted by cross-entropy to
//!
//! ```text
//! q(layout) ∝ √π(layout) · exp(Q(s, the actor's goal with that layout) / T)
//! ```
//!
//! in which π puts each element on busbar 2 with a chance of σ(2 · (μ − atanh threshold)).

use burn::tensor::Tensor;
use burn::tensor::activation::{log_sigmoid, softmax};
use rlgrid_core::random::{RngExt, Stream};

use crate::config::SmaacConfig;
use crate::graph::{floats, tensor};
use crate::networks::Drawn;
use crate::wiring::{Grid, Substation};

/// Below 1, so that the actor never grows too sure to change its mind.
const PRIOR_WEIGHT: f32 = 0.5;

/// A set bit puts an element on busbar 2; the lowest is the substation's second element.
type Layout = u64;

impl Grid {
    fn random_substation(&self, stream: &mut Stream) -> &Substation {
        &self.controlled[stream.random_range(0..self.controlled.len())]
    }
}

impl Substation {
    /// Whether whatever is on busbar 2 has a line.
    fn admits(&self, grid: &Grid, layout: Layout) -> bool {
        let mut others = self.positions.clone().skip(1).enumerate();
        layout == 0 || others.any(|(bit, at)| layout >> bit & 1 == 1 && grid.line_at[at].is_some())
    }

    fn random_layout(&self, grid: &Grid, stream: &mut Stream) -> Layout {
        let layout = stream.random_range(0..1 << self.goals.len());
        if self.admits(grid, layout) { layout } else { 0 }
    }

    fn write(&self, layout: Layout, goal: &mut [f32]) {
        for (bit, number) in goal[self.goals.clone()].iter_mut().enumerate() {
            *number = if layout >> bit & 1 == 1 { 1.0 } else { -1.0 };
        }
    }
}

/// Gives one substation of a goal a layout at random.
pub(crate) fn explore(grid: &Grid, goal: &mut [f32], stream: &mut Stream) {
    let substation = grid.random_substation(stream);
    substation.write(substation.random_layout(grid, stream), goal);
}

/// The layouts of one substation.
pub(crate) struct Search<'a> {
    substation: &'a Substation,
    layouts: Vec<Layout>,
}

impl<'a> Search<'a> {
    /// All of a random substation's layouts or, if it has over `limit`, a sample and the unsplit one.
    pub fn new(grid: &'a Grid, limit: usize, stream: &mut Stream) -> Self {
        let substation = grid.random_substation(stream);
        let all: Layout = 1 << substation.goals.len();
        let layouts = if all <= limit as Layout {
            (0..all).filter(|&layout| substation.admits(grid, layout)).collect()
        } else {
            (1..limit).map(|_| substation.random_layout(grid, stream)).chain([0]).collect()
        };
        Self { substation, layouts }
    }

    /// The mean cross-entropy from q to π. `value` gives Q for each of `[batch * layouts]` actions.
    pub fn loss(
        &self,
        config: &SmaacConfig,
        drawn: &Drawn,
        value: impl FnOnce(Tensor<2>) -> Tensor<2>,
    ) -> Tensor<1> {
        let (goals, count, device) =
            (&self.substation.goals, self.layouts.len(), drawn.means.device());
        let logits = (drawn.means.clone() - config.threshold.atanh()) * 2.0;
        let ([batch, len], candidates) = (drawn.actions.dims(), self.candidates(drawn, &logits));
        let values =
            value(tensor(candidates, [batch * count, len], &device)).reshape([batch, count]);

        let bits = |layout: Layout| (0..goals.len()).map(move |bit| (layout >> bit & 1) as f32);
        let moved = self.layouts.iter().copied().flat_map(bits).collect();
        let moved = tensor(moved, [count, goals.len()], &device);
        let logits = logits.narrow(1, goals.start, goals.len());
        let prior = logits.clone().detach().matmul(moved.clone().transpose()) * PRIOR_WEIGHT;
        let chances = softmax(values / config.search_temperature + prior, 1).matmul(moved).detach();
        -(chances * logits.clone() + log_sigmoid(-logits)).sum() / batch as f32
    }

    /// The actor's likeliest goal in each state, with each layout in turn.
    fn candidates(&self, drawn: &Drawn, logits: &Tensor<2>) -> Vec<f32> {
        let (len, goal_len) = (drawn.actions.dims()[1], logits.dims()[1]);
        let (mut actions, logits) = (floats(drawn.actions.clone()), floats(logits.clone()));
        let mut candidates = Vec::with_capacity(actions.len() * self.layouts.len());
        for (action, logits) in actions.chunks_mut(len).zip(logits.chunks(goal_len)) {
            action.iter_mut().zip(logits).for_each(|(number, logit)| *number = logit.signum());
            for &layout in &self.layouts {
                self.substation.write(layout, action);
                candidates.extend_from_slice(action);
            }
        }
        candidates
    }
}

#[cfg(test)]
mod tests {
    use rlgrid_core::random::stream;

    use super::*;

    #[test]
    fn it_moves_the_elements_of_the_best_layout_together() {
        // One substation of three lines and a load, which may not be alone on busbar 2.
        let grid = Grid::new(vec![0, 0, 0, 0, 1, 2, 3], vec![[0, 4], [1, 5], [2, 6]], [4, 4]);
        let search = Search::new(&grid, 8, &mut stream(0, "search", 0));
        assert_eq!(search.layouts.len(), 7);

        let device = rlgrid_burn::device("flex").unwrap();
        let zeros = |width| tensor(vec![0.0; width], [1, width], &device);
        let means = zeros(3).require_grad();
        let drawn = Drawn { actions: zeros(3), means: means.clone(), log_density: zeros(1) };
        // Moving either of the two alone does harm.
        let value = |goal: &[f32]| if goal == [1.0, -1.0, 1.0] { 30.0 } else { -goal[0] - goal[2] };
        let config = SmaacConfig { threshold: 0.0, ..SmaacConfig::default() };
        let loss = search.loss(&config, &drawn, |goals| {
            tensor(floats(goals).chunks(3).map(value).collect(), [7, 1], &device)
        });
        assert!((loss.clone().into_scalar::<f32>() - 3.0 * 2f32.ln()).abs() < 1e-6);
        assert_eq!(floats(means.grad(&loss.backward()).unwrap()), [-1.0, 1.0, -1.0]);
    }
}

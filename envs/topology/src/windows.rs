//! The stretches of chronics that episodes play, and how training chooses among them.

use rlgrid_core::Result;
use rlgrid_core::random::{RngExt, Stream};
use serde::{Deserialize, Serialize};

use crate::game::{Game, Scene};
use crate::switching::Switching;

/// A window starts every day of five-minute rows, this many rows before midnight.
const STRIDE: usize = 288;
const LEAD: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Window {
    pub chronic: usize,
    /// Its number within the chronic.
    pub day: usize,
    pub steps: usize,
}

impl Window {
    /// The windows of a chronic: at least one, which is the whole chronic if that is short.
    pub fn all(chronic: usize, rows: usize, steps: usize) -> impl ExactSizeIterator<Item = Self> {
        let steps = steps.min(rows - 1);
        (0..(rows - 1 - steps + LEAD) / STRIDE + 1).map(move |day| Self { chronic, day, steps })
    }

    pub fn whole(chronic: usize, rows: usize) -> Self {
        Self { chronic, day: 0, steps: rows - 1 }
    }

    /// The row that the agent sees first.
    pub fn first_row(self) -> usize {
        (self.day * STRIDE).saturating_sub(LEAD)
    }

    /// Brings a game to the first row. A later window is entered by two idle steps, so lines may
    /// be overloaded already.
    pub fn enter(self, game: &mut Game, scene: Scene) {
        game.start(scene, 0);
        if self.day > 0 {
            game.step_to(scene, Switching::NOTHING, self.first_row() - 1);
            game.step(scene, Switching::NOTHING);
        }
    }
}

/// Softmax weights of the training windows, by position in the split and then by day. A chronic
/// has none until it is first drawn, so that it need not be loaded.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Priorities(Vec<Vec<f64>>);

impl Priorities {
    /// The weight of a window of which the agent survived one share, and doing nothing another.
    pub fn weight(survived: f64, idle_survived: f64) -> f64 {
        (2.0 * ((1.0 - survived.sqrt()) + 0.05 * (1.0 - idle_survived.sqrt()))).exp()
    }

    /// Draws a chronic among `count`, and a day. One that is new weighs `unseen` in all, until
    /// `weigh` gives its windows' weights.
    pub fn draw(
        &mut self,
        stream: &mut Stream,
        count: usize,
        unseen: f64,
        weigh: impl FnOnce(usize) -> Result<Vec<f64>>,
    ) -> Result<(usize, usize)> {
        self.0.resize(count, Vec::new());
        let total = |days: &Vec<f64>| if days.is_empty() { unseen } else { days.iter().sum() };
        let chronic = weighted_choice(stream, self.0.iter().map(total));
        if self.0[chronic].is_empty() {
            self.0[chronic] = weigh(chronic)?;
        }
        Ok((chronic, weighted_choice(stream, self.0[chronic].iter().copied())))
    }

    pub fn set(&mut self, chronic: usize, day: usize, weight: f64) {
        if let Some(slot) = self.0.get_mut(chronic).and_then(|days| days.get_mut(day)) {
            *slot = weight;
        }
    }
}

fn weighted_choice(
    stream: &mut Stream,
    weights: impl ExactSizeIterator<Item = f64> + Clone,
) -> usize {
    let mut left = stream.random::<f64>() * weights.clone().sum::<f64>();
    let passed = weights.clone().take_while(|weight| {
        left -= weight;
        left >= 0.0
    });
    passed.count().min(weights.len() - 1)
}

#[cfg(test)]
mod tests {
    use rlgrid_core::random::stream;

    use super::*;

    #[test]
    fn windows_fit_their_chronic() {
        for (rows, count) in
            [(2, 1), (576, 1), (865, 1), (1150, 1), (1151, 2), (2017, 5), (8064, 26)]
        {
            assert_eq!(Window::all(0, rows, 864).len(), count);
            assert!(Window::all(0, rows, 864).all(|w| w.first_row() + w.steps < rows));
        }
    }

    #[test]
    fn draws_follow_the_softmax_of_the_priorities() {
        let (mut priorities, mut rng) = (Priorities::default(), stream(0, "draws", 0));
        let weights = || vec![Priorities::weight(0.25, 1.0), Priorities::weight(1.0, 1.0)];
        let draws =
            (0..20_000).map(|_| priorities.draw(&mut rng, 1, 1.0, |_| Ok(weights())).unwrap());
        let share = draws.filter(|&(_, day)| day == 0).count() as f64 / 20_000.0;
        // The priorities are 1 and 0.
        assert!((share - 1f64.exp() / (1f64.exp() + 1.0)).abs() < 0.01, "{share}");
    }
}

//! The stretches of chronics that episodes play, and how training chooses among them.

use rlgrid_core::Result;
use rlgrid_core::random::{RngExt, Stream};
use serde::{Deserialize, Serialize};

use crate::game::{Game, Scene};
use crate::orders::Orders;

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
    /// be overloaded already. The opponent starts only then.
    pub fn enter(self, game: &mut Game, scene: Scene) {
        game.start(scene, 0);
        if self.day > 0 {
            game.step_to(scene, Orders::NOTHING, self.first_row() - 1);
            game.step(scene, Orders::NOTHING);
        }
        game.arm(scene);
    }
}

/// The training chronics that are in play, by their places in the split.
///
/// Reading a long chronic costs as much as dozens of episodes. A large folder is therefore played a
/// few chronics at a time, and the oldest gives way to a new one at a steady rate. The members
/// follow from an episode's index alone, so every copy of the env, and a resumed one, agrees.
pub(crate) struct Pool {
    pub size: usize,
    count: usize,
    /// From one member to the next. It has no factor in common with `count`, so it reaches them all.
    stride: usize,
    /// The episodes after which a member is replaced.
    pub period: u64,
}

impl Pool {
    pub const USUAL_SIZE: usize = 8;

    /// For `count` chronics, each of which has `windows`, and `bytes` that are read from files.
    pub fn new(chosen: Option<usize>, count: usize, bytes: usize, windows: usize) -> Self {
        /// So little is read at no cost worth saving.
        const SMALL_BYTES: usize = 16 << 20;
        const MAX_BYTES: usize = 512 << 20;
        let usual = || match count.saturating_mul(bytes) {
            ..=SMALL_BYTES => count,
            _ => (MAX_BYTES / bytes).clamp(1, Self::USUAL_SIZE),
        };
        let size = chosen.unwrap_or_else(usual).min(count);
        // Neighbours by name are alike, and the golden ratio keeps them far apart.
        let golden = if size == count { 1 } else { (count as f64 * 0.618) as usize };
        let is_coprime = |stride: usize| {
            (2..=stride).all(|f| !stride.is_multiple_of(f) || !count.is_multiple_of(f))
        };
        let stride = (golden..).find(|&stride| is_coprime(stride)).unwrap_or(1);
        Self { size, count, stride, period: 2 * windows as u64 }
    }

    pub fn rotates(&self) -> bool {
        self.size < self.count
    }

    pub fn members(&self, episode: u64) -> impl ExactSizeIterator<Item = usize> + Clone + use<> {
        let Self { size, count, stride, period } = *self;
        let first = if self.rotates() { (episode / period % count as u64) as usize } else { 0 };
        (first..first + size).map(move |nth| nth * stride % count)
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

    /// Draws a chronic among `places`, and a day. One that is new weighs `unseen` in all, until
    /// `weigh` gives its windows' weights.
    pub fn draw(
        &mut self,
        stream: &mut Stream,
        mut places: impl ExactSizeIterator<Item = usize> + Clone,
        unseen: f64,
        weigh: impl FnOnce(usize) -> Result<Vec<f64>>,
    ) -> Result<(usize, usize)> {
        let total = |place: usize| match self.0.get(place) {
            Some(days) if !days.is_empty() => days.iter().sum(),
            _ => unseen,
        };
        let nth = weighted_choice(stream, places.clone().map(total));
        let chronic = places.nth(nth).unwrap_or_default();
        if self.0.len() <= chronic {
            self.0.resize(chronic + 1, Vec::new());
        }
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

pub(crate) fn weighted_choice(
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
    fn a_pool_takes_in_one_chronic_at_a_time_until_it_has_had_all() {
        for count in [9, 10, 64, 900, 2602] {
            let pool = Pool::new(None, count, 2 << 20, 26);
            let mut seen: std::collections::BTreeSet<_> = pool.members(0).collect();
            for turn in 1..=count - Pool::USUAL_SIZE {
                seen.extend(pool.members(52 * turn as u64));
                assert_eq!(seen.len(), Pool::USUAL_SIZE + turn);
            }
            assert!(seen.into_iter().eq(0..count));
        }
        assert!(Pool::new(None, 18, 130_000, 5).members(999).eq(0..18));
        assert_eq!(Pool::new(None, 18, 250 << 20, 5).size, 2);
    }

    #[test]
    fn draws_follow_the_softmax_of_the_priorities() {
        let (mut priorities, mut rng) = (Priorities::default(), stream(0, "draws", 0));
        let weights = || vec![Priorities::weight(0.25, 1.0), Priorities::weight(1.0, 1.0)];
        let draws =
            (0..20_000).map(|_| priorities.draw(&mut rng, 0..1, 1.0, |_| Ok(weights())).unwrap());
        let share = draws.filter(|&(_, day)| day == 0).count() as f64 / 20_000.0;
        // The priorities are 1 and 0.
        assert!((share - 1f64.exp() / (1f64.exp() + 1.0)).abs() < 0.01, "{share}");
    }
}

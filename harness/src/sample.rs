//! What a policy sees, does and earns over a few episodes, by which scales and habits are judged.

use rlgrid_core::{Episode, Result, Split, Status, TaskSpec};

use crate::Player;

/// Networks start with weights that suit inputs of about 1. These are two orders of magnitude or
/// more away from that.
const LARGE_OBSERVATION: f32 = 100.0;
const SMALL_SPREAD: f32 = 1e-2;
const LARGE_REWARD: f64 = 1e3;
const SMALL_REWARD: f64 = 1e-3;

pub(crate) struct Sample {
    /// The least and greatest value of each element of the observation.
    pub ranges: Vec<(f32, f32)>,
    /// The size of each reward term, summed over the decisions.
    pub term_sizes: Vec<f64>,
    /// The greatest size of one decision's reward.
    pub largest_reward: f64,
    /// The return of each episode, as far as it was played.
    pub returns: Vec<f64>,
    pub decisions: u64,
    /// The policy's action, if it was the same at every decision that left it a choice.
    pub only_action: Option<Vec<f64>>,
}

impl Sample {
    /// Plays validation episodes, each for at most `max_decisions`.
    pub fn of(player: &Player, episodes: u64, max_decisions: u64) -> Result<Self> {
        let task = player.blueprint().spec();
        let mut sample = Self {
            ranges: vec![(f32::INFINITY, f32::NEG_INFINITY); task.observations.width()],
            term_sizes: vec![0.0; task.terms.len()],
            largest_reward: 0.0,
            returns: Vec::new(),
            decisions: 0,
            only_action: None,
        };
        let mut varies = false;
        for index in 0..episodes {
            let (mut game, mut total) =
                (player.game(Episode::held_out(Split::Validation, index))?, 0.0);
            for _ in 0..max_decisions {
                let percept = game.task().percept();
                for (range, &value) in sample.ranges.iter_mut().zip(percept.observation) {
                    *range = (range.0.min(value), range.1.max(value));
                }
                let allowed = percept.mask.iter().filter(|&&allowed| allowed).count();
                let has_choice = percept.mask.is_empty() || allowed > task.env.actions.width();
                let outcome = game.step(|_| {})?;
                if let Some(action) = game.action().filter(|_| has_choice) {
                    varies |= sample.only_action.get_or_insert_with(|| action.to_vec()) != action;
                }
                let terms = sample.term_sizes.iter_mut().zip(game.task().terms());
                terms.for_each(|(size, term)| *size += term.abs());
                sample.largest_reward = sample.largest_reward.max(outcome.reward.abs());
                sample.decisions += 1;
                total += outcome.reward;
                if outcome.status != Status::Running {
                    break;
                }
            }
            sample.returns.push(total);
        }
        sample.only_action.take_if(|_| varies);
        Ok(sample)
    }

    /// The evidence, if the observation is far from the scale that networks suit.
    pub fn unscaled_observation(&self) -> Option<String> {
        let size = |(low, high): (f32, f32)| low.abs().max(high.abs());
        let elements = || self.ranges.iter().copied().enumerate();
        let (at, (low, high)) = elements().max_by(|a, b| size(a.1).total_cmp(&size(b.1)))?;
        let spread = self.ranges.iter().map(|(low, high)| high - low).fold(0.0, f32::max);
        if size((low, high)) > LARGE_OBSERVATION {
            let large = elements().filter(|(_, range)| size(*range) > LARGE_OBSERVATION).count();
            let count =
                format!("{large} of {} elements pass ±{LARGE_OBSERVATION}", self.ranges.len());
            return Some(format!(
                "element {at} of the observation lies from {low} to {high}, and {count}"
            ));
        }
        (spread > 0.0 && spread < SMALL_SPREAD)
            .then(|| format!("no element of the observation varies by more than {spread:.1e}"))
    }

    /// The evidence, if the reward is far from the scale that networks suit.
    pub fn unscaled_reward(&self) -> Option<String> {
        let usual = self.term_sizes.iter().sum::<f64>() / self.decisions as f64;
        if usual > LARGE_REWARD {
            return Some(format!("a decision's reward has a mean size of {usual:.1e}"));
        }
        (self.largest_reward > 0.0 && self.largest_reward < SMALL_REWARD)
            .then(|| format!("no decision's reward is larger than {:.1e}", self.largest_reward))
    }

    /// The largest term of the reward, with its share of all of them, if another is at work too.
    pub fn leading_term<'a>(&self, task: &'a TaskSpec) -> Option<(&'a str, f64)> {
        let terms = task.terms.iter().zip(&self.term_sizes).filter(|term| *term.1 > 0.0);
        let (name, size) =
            terms.clone().max_by(|a, b| a.1.total_cmp(b.1)).filter(|_| terms.count() > 1)?;
        Some((name, size / self.term_sizes.iter().sum::<f64>()))
    }
}

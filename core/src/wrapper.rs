//! Wrappers, which change what a policy observes on any env.

use serde::{Deserialize, Serialize};

use crate::random::Stream;
use crate::{Result, Snapshot, Space};

/// Changes what a policy observes, or when it decides, on any env. Its input is the observer's
/// observation, or the output of the wrapper before it.
pub trait Wrapper: Send {
    /// The shape of its output: a [`Space::Box`].
    fn space(&self) -> Space;

    /// Forgets the last episode and writes the first output of the next. All its randomness in
    /// that episode comes from `stream`.
    fn reset(&mut self, stream: Stream, input: &[f32], output: &mut [f32]) -> Result<()>;

    /// Writes its output when a decision is due, and when the episode ends.
    fn observe(&mut self, input: &[f32], output: &mut [f32]) -> Result<()>;

    /// Asked after [`observe`](Wrapper::observe): whether to play the last action again, without
    /// the later wrappers or the policy hearing of this decision. It cannot if the episode is over
    /// or the action is masked.
    fn repeats(&mut self, _can_repeat: bool) -> bool {
        false
    }

    /// If it makes the task harder, as a late or noisy sensor does, a few words that say how.
    /// Baselines read the simulator directly, so results say that they were spared this.
    fn handicap(&self) -> Option<String> {
        None
    }

    /// What it does, if an exported model can do the same.
    fn transform(&self) -> Option<Transform> {
        None
    }

    /// Whatever it remembers between decisions. An exact resume depends on it.
    fn save(&self) -> Result<Snapshot> {
        Ok(Snapshot::default())
    }

    /// Continues from what [`save`](Wrapper::save) gave.
    fn restore(&mut self, _snapshot: &Snapshot) -> Result<()> {
        Ok(())
    }
}

/// What a [`Wrapper`] does, in terms that an exported model can hold.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Transform {
    /// Nothing: it stands for something that the real world supplies, such as a sensor's noise.
    Unchanged,
    /// It picks from its latest inputs. An episode's first input stands in for those before it.
    Window {
        /// How many inputs it looks at, laid end to end with the oldest first.
        frames: usize,
        /// The positions among those that make its output.
        columns: Vec<usize>,
    },
    /// It holds each action for this many decisions, unless the mask forbids it sooner.
    Repeat(u64),
}

/// One of a task's wrappers, as a saved policy remembers it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[doc(hidden)]
pub struct WrapperSpec {
    pub name: String,
    /// The length of its input.
    pub inputs: usize,
    pub transform: Option<Transform>,
}

//! Wrappers, and the one way from an env's signals to what a policy observes.

use crate::random::{self, Stream};
use crate::{
    Choice, Episode, Observer, ObserverEntry, Registry, Result, Signals, Snapshot, Space, Tick,
    Wiring, WrapperEntry, require,
};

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

    /// Whatever it remembers between decisions. An exact resume depends on it.
    fn save(&self) -> Result<Snapshot> {
        Ok(Snapshot::default())
    }

    /// Continues from what [`save`](Wrapper::save) gave.
    fn restore(&mut self, _snapshot: &Snapshot) -> Result<()> {
        Ok(())
    }
}

/// An observer inside its wrappers.
#[doc(hidden)]
pub struct Perception {
    pub(crate) observer: Box<dyn Observer>,
    stages: Vec<Stage>,
}

struct Stage {
    wrapper: Box<dyn Wrapper>,
    input: Vec<f32>,
}

/// The registry's entries for a [`Perception`], with their resolved settings.
#[derive(Clone)]
#[doc(hidden)]
pub struct PerceptionRecipe {
    pub(crate) observer: (ObserverEntry, Choice),
    pub(crate) wrappers: Vec<(WrapperEntry, Choice)>,
}

impl PerceptionRecipe {
    pub fn new(registry: &Registry, observer: &Choice, wrappers: &[Choice]) -> Result<Self> {
        let entry = registry.get::<ObserverEntry>(observer.name())?;
        let wrapper = |choice: &Choice| {
            let entry = registry.get::<WrapperEntry>(choice.name())?;
            Ok((entry.clone(), entry.resolve(choice)?))
        };
        let wrappers = wrappers.iter().map(wrapper).collect::<Result<_>>()?;
        Ok(Self { observer: (entry.clone(), entry.resolve(observer)?), wrappers })
    }

    pub fn build(&self, wiring: &mut Wiring) -> Result<Perception> {
        let checked = |space: Space| {
            require!(space.branches().is_empty(), "its space must be a Box");
            space.validate().map(|()| space)
        };
        let (entry, choice) = &self.observer;
        let in_observer = |error: crate::Error| error.context(entry.title());
        let observer = entry.build(&choice.settings(), wiring).map_err(in_observer)?;
        let mut space = checked(observer.space()).map_err(in_observer)?;
        let mut stages = Vec::new();
        for (entry, choice) in &self.wrappers {
            let in_wrapper = |error: crate::Error| error.context(entry.title());
            let wrapper = entry.build(&choice.settings(), &space).map_err(in_wrapper)?;
            let input = vec![0.0; space.width()];
            space = checked(wrapper.space()).map_err(in_wrapper)?;
            stages.push(Stage { wrapper, input });
        }
        Ok(Perception { observer, stages })
    }
}

impl Perception {
    pub fn space(&self) -> Space {
        self.stages.last().map_or_else(|| self.observer.space(), |stage| stage.wrapper.space())
    }

    pub fn is_wrapped(&self) -> bool {
        !self.stages.is_empty()
    }

    pub(crate) fn handicaps(&self) -> Vec<String> {
        self.stages.iter().filter_map(|stage| stage.wrapper.handicap()).collect()
    }

    /// Where the observer writes, given where the last wrapper does.
    pub(crate) fn unwrapped<'a>(&'a self, observation: &'a [f32]) -> &'a [f32] {
        self.stages.first().map_or(observation, |stage| &stage.input)
    }

    pub fn reset(
        &mut self,
        episode: &Episode,
        signals: Signals,
        observation: &mut [f32],
    ) -> Result<()> {
        self.observer.reset(signals, next_input(&mut self.stages, observation))?;
        let (mut rest, mut position) = (&mut self.stages[..], 0);
        while let [stage, later @ ..] = rest {
            let stream = random::stream(episode.seed, "wrapper", position);
            stage.wrapper.reset(stream, &stage.input, next_input(later, observation))?;
            (rest, position) = (later, position + 1);
        }
        Ok(())
    }

    /// Hears of a tick, and says whether the last action is to be played again.
    #[inline]
    pub fn observe(
        &mut self,
        signals: Signals,
        tick: Tick,
        can_repeat: bool,
        observation: &mut [f32],
    ) -> Result<bool> {
        self.observer.observe(signals, tick, next_input(&mut self.stages, observation))?;
        let mut rest = if tick == Tick::Wait { &mut [] } else { &mut self.stages[..] };
        while let [stage, later @ ..] = rest {
            stage.wrapper.observe(&stage.input, next_input(later, observation))?;
            if stage.wrapper.repeats(can_repeat) && can_repeat {
                return Ok(true);
            }
            rest = later;
        }
        Ok(false)
    }

    pub(crate) fn save_wrappers(&self) -> Result<Vec<(Vec<u8>, Vec<f32>)>> {
        let saved =
            |stage: &Stage| Ok((stage.wrapper.save()?.bytes().to_vec(), stage.input.clone()));
        self.stages.iter().map(saved).collect()
    }

    pub(crate) fn restore_wrappers(&mut self, saved: Vec<(Vec<u8>, Vec<f32>)>) -> Result<()> {
        let widths = saved.iter().map(|(_, input)| input.len());
        require!(
            widths.eq(self.stages.iter().map(|stage| stage.input.len())),
            "the saved task has other `wrappers`"
        );
        for (stage, (state, input)) in self.stages.iter_mut().zip(saved) {
            stage.wrapper.restore(&Snapshot::from_bytes(state))?;
            stage.input = input;
        }
        Ok(())
    }
}

#[inline]
fn next_input<'a>(stages: &'a mut [Stage], observation: &'a mut [f32]) -> &'a mut [f32] {
    stages.first_mut().map_or(observation, |stage| &mut stage.input)
}

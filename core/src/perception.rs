//! The one way from an env's signals to what a policy observes.

use crate::joint::PerAgent;
use crate::{
    Agent, Choice, Episode, Items, Observer, ObserverEntry, Registry, Result, Signals, Snapshot,
    Space, Tick, Wiring, Wrapper, WrapperEntry, WrapperSpec, random, require, settings,
};

/// An observer inside its wrappers.
#[doc(hidden)]
pub struct Perception {
    pub(crate) observer: Box<dyn Observer>,
    stages: Vec<Stage>,
    /// The length of each agent's part of the observation, or of the whole.
    pub(crate) widths: Vec<usize>,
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
    /// The observer of each agent, if they learn at the same time. It replaces `observer`.
    pub(crate) agents: Vec<(ObserverEntry, Choice)>,
}

impl PerceptionRecipe {
    pub fn new(registry: &Registry, observer: &Choice, wrappers: &[Choice]) -> Result<Self> {
        let entry = registry.get::<ObserverEntry>(observer.name())?;
        let wrapper = |choice: &Choice| {
            let entry = registry.get::<WrapperEntry>(choice.name())?;
            Ok((entry.clone(), entry.resolve(choice)?))
        };
        let wrappers = wrappers.iter().map(wrapper).collect::<Result<_>>()?;
        let observer = (entry.clone(), entry.resolve(observer)?);
        Ok(Self { observer, wrappers, agents: Vec::new() })
    }

    /// Gives each agent an observer, with its own `obs` settings laid over the task's.
    pub(crate) fn for_agents(mut self, registry: &Registry, agents: &[Agent]) -> Result<Self> {
        let common = &self.observer.1;
        for agent in agents {
            let mut own = agent.config["obs"].clone();
            let name = own.as_object_mut().and_then(|own| own.shift_remove("name"));
            let name = name.as_ref().unwrap_or(&own).as_str().unwrap_or(common.name());
            let entry = registry.get::<ObserverEntry>(name)?;
            let mut merged = if name == common.name() { common.settings() } else { own.clone() };
            if own.is_object() {
                settings::merge(&mut merged, &own);
            }
            let resolved = entry.resolve(&Choice::new(name, merged));
            let resolved = resolved.map_err(|e| e.context(format!("agent `{}`", agent.name)))?;
            self.agents.push((entry.clone(), resolved));
        }
        Ok(self)
    }

    pub fn build(&self, wiring: &mut Wiring) -> Result<Perception> {
        let checked = |space: Space| {
            require!(space.branches().is_empty(), "its space must be a Box");
            space.validate().map(|()| space)
        };
        let whole = self.agents.is_empty().then_some(&self.observer);
        let (mut observers, mut spaces) = (Vec::new(), Vec::<Space>::new());
        for (entry, choice) in self.agents.iter().chain(whole) {
            let in_observer = |error: crate::Error| error.context(entry.title());
            let observer = entry.build(&choice.settings(), wiring).map_err(in_observer)?;
            let space = checked(observer.space()).map_err(in_observer)?;
            if let Some(items) = observer.items() {
                items.validate(&space, &wiring.spec().actions).map_err(in_observer)?;
            }
            observers.push((observer, 0, space.width()));
            spaces.push(space);
        }
        let mut stages = Vec::new();
        for (entry, choice) in &self.wrappers {
            let in_wrapper = |error: crate::Error| error.context(entry.title());
            let input = vec![0.0; spaces.iter().map(Space::width).sum()];
            let mut wrappers = Vec::new();
            for space in &mut spaces {
                let wrapper = entry.build(&choice.settings(), space).map_err(in_wrapper)?;
                let before =
                    std::mem::replace(space, checked(wrapper.space()).map_err(in_wrapper)?);
                wrappers.push((wrapper, before.width(), space.width()));
            }
            let wrapper: Box<dyn Wrapper> =
                if whole.is_some() { wrappers.remove(0).0 } else { Box::new(PerAgent(wrappers)) };
            stages.push(Stage { wrapper, input });
        }
        let observer: Box<dyn Observer> =
            if whole.is_some() { observers.remove(0).0 } else { Box::new(PerAgent(observers)) };
        Ok(Perception { observer, stages, widths: spaces.iter().map(Space::width).collect() })
    }

    pub(crate) fn wrapper_specs(&self, perception: &Perception) -> Vec<WrapperSpec> {
        let spec = |((entry, _), stage): (&(WrapperEntry, Choice), &Stage)| WrapperSpec {
            name: entry.name.clone(),
            inputs: stage.input.len(),
            transform: stage.wrapper.transform(),
        };
        self.wrappers.iter().zip(&perception.stages).map(spec).collect()
    }
}

impl Perception {
    pub fn space(&self) -> Space {
        self.stages.last().map_or_else(|| self.observer.space(), |stage| stage.wrapper.space())
    }

    pub fn is_wrapped(&self) -> bool {
        !self.stages.is_empty()
    }

    /// The observer's list, unless a wrapper changes the observation's length.
    pub(crate) fn items(&self) -> Option<Items> {
        let width: usize = self.widths.iter().sum();
        self.observer.items().filter(|_| self.stages.iter().all(|stage| stage.input.len() == width))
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

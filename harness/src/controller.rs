//! A policy that carries its own observer and wrappers, for where no task runs them.

use rlgrid_core::{
    Choice, EnvSpec, Episode, Percept, Perception, PerceptionRecipe, Policy, Registry, Result,
    Schema, SignalInfo, Signals, Space, Split, Tick, Transform, Wiring, require,
};
use serde_json::Value;

use crate::SavedPolicy;

/// Goes from an env's signals to an action.
pub(crate) struct Controller {
    perception: Perception,
    policy: Box<dyn Policy>,
    sizes: Vec<usize>,
    observation: Vec<f32>,
    last_action: Vec<f64>,
    /// The episode that has just begun, until its first decision.
    starting: Option<Episode>,
}

impl Controller {
    pub fn new(perception: Perception, policy: Box<dyn Policy>, actions: &Space) -> Self {
        Self {
            observation: vec![0.0; perception.space().width()],
            perception,
            policy,
            sizes: actions.branches().to_vec(),
            last_action: vec![0.0; actions.width()],
            starting: Some(Episode::held_out(Split::Test, 0)),
        }
    }

    fn can_repeat(&self, mask: &[bool]) -> bool {
        let mut start = 0;
        self.sizes.iter().zip(&self.last_action).all(|(size, &choice)| {
            start += size;
            mask.get(start - size + choice as usize) != Some(&false)
        })
    }
}

impl Policy for Controller {
    fn act(&mut self, percept: Percept, action: &mut [f64]) -> Result<()> {
        let (can_repeat, signals) = (self.can_repeat(percept.mask), percept.signals);
        let Self { perception, observation, last_action, .. } = self;
        let repeats = match self.starting.take() {
            Some(episode) => perception.reset(&episode, signals, observation).map(|()| false)?,
            None => perception.observe(signals, Tick::Decide, can_repeat, observation)?,
        };
        if !repeats {
            let mut own = percept;
            own.observation = observation;
            self.policy.act(own, last_action)?;
        }
        require!(action.len() == last_action.len(), "the action has the wrong length");
        action.copy_from_slice(last_action);
        Ok(())
    }

    fn reset(&mut self, episode: &Episode) {
        self.starting = Some(*episode);
        self.policy.reset(episode);
    }
}

/// A controller whose one signal is the observation that it is given.
struct Wrapped {
    controller: Controller,
    signal: Vec<f64>,
}

impl Policy for Wrapped {
    fn act(&mut self, percept: Percept, action: &mut [f64]) -> Result<()> {
        let (given, wanted) = (percept.observation.len(), self.signal.len());
        require!(
            given == wanted,
            "the policy takes an observation of {wanted} elements, not {given}"
        );
        self.signal.iter_mut().zip(percept.observation).for_each(|(to, &from)| *to = from.into());
        let mut own = percept;
        own.signals = Signals::new(&self.signal);
        self.controller.act(own, action)
    }

    fn reset(&mut self, episode: &Episode) {
        self.controller.reset(episode);
    }
}

impl SavedPolicy {
    /// Like [`policy_on`](Self::policy_on), inside its wrappers: it takes the observer's own
    /// observation. Wrappers that stand for the real world, such as `noise`, are left out.
    pub fn wrapped_policy(&self, registry: &Registry, backend: &str) -> Result<Box<dyn Policy>> {
        let (policy, task) = (self.policy_on(registry, backend)?, self.task());
        let Some(first) = task.wrappers.first() else { return Ok(policy) };
        require!(task.joint.is_none(), "joint agents take observations that are already wrapped");
        let kept = self.config().wrappers.iter().zip(&task.wrappers);
        let kept = kept.filter(|(_, spec)| spec.transform != Some(Transform::Unchanged));
        let wrappers: Vec<Choice> = kept.map(|(choice, _)| choice.clone()).collect();

        let mut schema = Schema::new();
        schema.add(SignalInfo::vector("observation", first.inputs));
        let env = EnvSpec::new(task.env.actions.clone(), schema);
        let recipe =
            PerceptionRecipe::new(registry, &Choice::new(&env.observer, Value::Null), &wrappers)?;
        let controller =
            Controller::new(recipe.build(&mut Wiring::new(&env))?, policy, &env.actions);
        Ok(Box::new(Wrapped { controller, signal: vec![0.0; first.inputs] }))
    }
}

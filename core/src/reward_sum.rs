//! What a reward's name means on an env: one reward, or with `A+B` the terms of several.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::settings::Catalog;
use crate::spec::distinct;
use crate::{Registry, Result, Reward, RewardEntry, Signals, Snapshot, Tick, Wiring};

impl Registry {
    /// Adds a reward that one env alone knows by its name, which another env's reward may also have.
    #[doc(hidden)]
    pub fn add_reward_for(&mut self, env: &str, reward: RewardEntry) {
        self.own_rewards.insert((env.to_owned(), reward.name.clone()), reward);
    }

    /// The rewards of this name that [one env alone](Self::add_reward_for) knows.
    #[doc(hidden)]
    pub fn own_rewards_called(&self, name: &str) -> impl Iterator<Item = &RewardEntry> {
        self.own_rewards.values().filter(move |reward| reward.name == name)
    }

    /// The reward that an env knows as `name`, or the sum that `A+B` names. A sum's terms are called
    /// `A.term`, and its settings `A.key`.
    pub fn reward(&self, env: &str, name: &str) -> Result<RewardEntry> {
        let parts = self.reward_parts(env, name)?;
        if let [only] = &parts[..] {
            return Ok(only.clone());
        }
        let each = |of: fn(&Catalog) -> &Value| -> Value {
            parts.iter().map(|part| (part.name.clone(), of(&part.catalog).clone())).collect()
        };
        let catalog = Catalog {
            defaults: each(|catalog| &catalog.defaults),
            schema: json!({ "type": "object", "properties": each(|catalog| &catalog.schema) }),
        };
        let build = move |settings: &Value, wiring: &mut Wiring| -> Result<Box<dyn Reward>> {
            let part = |entry: &RewardEntry| {
                let built = entry.build(&settings[&entry.name], wiring);
                let reward = built.map_err(|error| error.context(entry.title()))?;
                let terms = reward.terms().into_iter().map(|term| format!("{}.{term}", entry.name));
                Ok(Part { terms: terms.collect(), reward })
            };
            Ok(Box::new(Sum(parts.iter().map(part).collect::<Result<_>>()?)))
        };
        Ok(RewardEntry::untyped(name, "A sum of rewards", catalog, Arc::new(build)))
    }

    pub(crate) fn reward_parts(&self, env: &str, name: &str) -> Result<Vec<RewardEntry>> {
        distinct("reward", name.split('+')).map_err(|error| error.context(format!("`{name}`")))?;
        let find = |part: &str| match self.own_rewards.get(&(env.to_owned(), part.to_owned())) {
            Some(own) => Ok(own.clone()),
            None => self.get::<RewardEntry>(part).cloned(),
        };
        name.split('+').map(find).collect()
    }
}

struct Sum(Vec<Part>);

struct Part {
    reward: Box<dyn Reward>,
    terms: Vec<String>,
}

impl Reward for Sum {
    fn terms(&self) -> Vec<String> {
        self.0.iter().flat_map(|part| part.terms.clone()).collect()
    }

    fn score(&mut self, signals: Signals, tick: Tick, mut terms: &mut [f64]) -> Result<()> {
        for part in &mut self.0 {
            let (own, later) = terms.split_at_mut(part.terms.len());
            part.reward.score(signals, tick, own)?;
            terms = later;
        }
        Ok(())
    }

    fn reset(&mut self, signals: Signals) -> Result<()> {
        self.0.iter_mut().try_for_each(|part| part.reward.reset(signals))
    }

    fn save(&self) -> Result<Option<Snapshot>> {
        let saved = |part: &Part| Ok(part.reward.save()?.map(|state| state.bytes().to_vec()));
        match self.0.iter().map(saved).collect::<Result<Option<Vec<_>>>>()? {
            Some(states) if states.iter().all(Vec::is_empty) => Ok(Some(Snapshot::default())),
            states => states.map(|states| Snapshot::of(&states)).transpose(),
        }
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        let states: Vec<Vec<u8>> = match snapshot.bytes() {
            [] => vec![Vec::new(); self.0.len()],
            _ => snapshot.read()?,
        };
        let mut parts = self.0.iter_mut().zip(states);
        parts.try_for_each(|(part, state)| part.reward.restore(&Snapshot::from_bytes(state)))
    }
}

//! What looks wrong in a run, from its logs and from playing its policy beside `random`.

mod logs;

use std::path::Path;

use rlgrid_core::{Baseline, Registry, Result};
use serde::Serialize;
use serde_json::Value;

use crate::folder::RunFolder;
use crate::sample::Sample;
use crate::{Plan, Player, Request};

const EPISODES: u64 = 20;
const MAX_DECISIONS: u64 = 10_000;
/// In a wider observation a few constant elements are usual, as for a line that never trips.
const NARROW_OBSERVATION: usize = 16;

/// One thing that looks wrong.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Symptom {
    /// What it is.
    pub what: String,
    /// The figures that show it.
    pub evidence: String,
    /// A setting to try.
    #[serde(rename = "try")]
    pub remedy: String,
}

impl Symptom {
    fn new(
        what: impl Into<String>,
        evidence: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self { what: what.into(), evidence: evidence.into(), remedy: remedy.into() }
    }
}

/// What looks wrong in the run in `folder`, causes before their effects. It plays validation
/// episodes, and changes nothing.
pub fn diagnose(registry: &Registry, folder: &Path) -> Result<Vec<Symptom>> {
    let run = RunFolder::new(folder);
    let config = run.config()?;
    if !run.agents().is_empty() {
        let mut all = Vec::new();
        for agent in run.agents() {
            let name = crate::inputs::file_name(agent.path());
            let own = diagnose(registry, agent.path())?.into_iter();
            all.extend(own.map(|symptom| Symptom {
                what: format!("agent {name}: {}", symptom.what),
                ..symptom
            }));
        }
        return Ok(all);
    }
    let status = run.status_if_any()?.unwrap_or_default();
    let plan = Request::new().over(&config).plan(registry)?;
    let random =
        Sample::of(&Player::baseline(&plan.blueprint, Baseline::RANDOM)?, EPISODES, MAX_DECISIONS)?;
    // A run that failed may have saved no policy.
    let player = run.policy().is_ok().then(|| Player::load(registry, folder, &Request::new()));
    let learned = player.map(|player| Sample::of(&player?, EPISODES, MAX_DECISIONS)).transpose()?;
    let case = Case { algo: config.algo.settings(), plan, random, learned };

    let mut symptoms = Vec::new();
    if let Err(error) = case.plan.learns_within(status.steps) {
        symptoms.push(Symptom::new(
            "the learner made no update",
            error.to_string(),
            "more --steps",
        ));
    }
    symptoms.extend(case.scales());
    symptoms.extend(case.constant_observations());
    symptoms.extend(case.swamping_term());
    symptoms.extend(logs::symptoms(&run, &status, &case.algo));
    symptoms.extend(case.collapse());
    symptoms.extend(case.no_gain());
    Ok(symptoms)
}

struct Case {
    plan: Plan,
    algo: Value,
    random: Sample,
    learned: Option<Sample>,
}

impl Case {
    fn samples(&self) -> impl Iterator<Item = &Sample> {
        self.learned.iter().chain([&self.random])
    }

    fn scales(&self) -> impl Iterator<Item = Symptom> {
        let raw = |setting: &str| self.algo[setting] == false;
        let observation =
            self.samples().find_map(Sample::unscaled_observation).filter(|_| raw("norm_obs"));
        // What random play costs says little of what a learner meets for most of its training.
        let reward =
            self.samples().next().and_then(Sample::unscaled_reward).filter(|_| raw("norm_reward"));
        let observation = observation
            .map(|e| Symptom::new("the observations are unscaled", e, "algo.norm_obs=true"));
        observation.into_iter().chain(
            reward.map(|e| Symptom::new("the rewards are unscaled", e, "algo.norm_reward=true")),
        )
    }

    fn constant_observations(&self) -> Option<Symptom> {
        let width = self.random.ranges.len();
        let is_constant = |&at: &usize| {
            let value = self.random.ranges[at].0;
            self.samples().all(|sample| sample.ranges[at] == (value, value))
        };
        let constant: Vec<usize> = (0..width).filter(is_constant).collect();
        let evidence = match constant.len() {
            // A bandit has nothing to observe.
            _ if self.random.decisions == EPISODES || self.is_hopeless() => return None,
            all if all == width => "no element of the observation ever changed".to_owned(),
            1.. if width <= NARROW_OBSERVATION => {
                format!("the elements {constant:?} of the observation never changed")
            }
            _ => return None,
        };
        Some(Symptom::new(
            "observations are constant",
            format!("{evidence} in {} decisions", self.samples().map(|s| s.decisions).sum::<u64>()),
            "another --obs, and `rlg rollout` to see whether the env updates its signals",
        ))
    }

    /// Whether there is nothing to choose: the return is always the same, and the env has only one
    /// action or only one state to show.
    fn is_hopeless(&self) -> bool {
        let first = self.random.returns[0];
        let has_one_state = matches!(self.random.ranges[..], [(low, high)] if low == high);
        (self.plan.blueprint.spec().env.actions.mask_len() == 1 || has_one_state)
            && self.samples().all(|sample| sample.returns.iter().all(|&total| total == first))
    }

    /// A penalty that a learner avoids leads only in random play, so there it must lead by more.
    fn swamping_term(&self) -> Option<Symptom> {
        let task = self.plan.blueprint.spec();
        let (term, at_random) = self.random.leading_term(task)?;
        let learned = self.learned.as_ref().and_then(|sample| sample.leading_term(task));
        let leads_both =
            at_random > 0.98 && learned.is_some_and(|(name, share)| name == term && share > 0.98);
        let weight = crate::table::flatten(&self.plan.config.reward.settings()).contains_key(term);
        (leads_both || at_random > 0.9995).then(|| {
            Symptom::new(
                format!("the term `{term}` swamps the reward"),
                format!(
                    "it is {:.2}% of the size of all the terms in random play",
                    100.0 * at_random
                ),
                if weight {
                    format!("a smaller reward.{term}")
                } else {
                    format!("a smaller weight for `{term}` among the reward's settings")
                },
            )
        })
    }

    fn collapse(&self) -> Option<Symptom> {
        let learned = self.learned.as_ref()?;
        let action = learned.only_action.as_ref().filter(|_| self.random.only_action.is_none())?;
        let sees_change = learned.ranges.iter().any(|(low, high)| low < high);
        // Over a few decisions, one action may well be the right one.
        let is_telling = self.no_gain().is_some() || learned.decisions >= 50 * EPISODES;
        (sees_change && is_telling).then(|| {
            let remedy = match (&self.algo["ent_coef"], &self.algo["exploration_final_eps"]) {
                (Value::Number(_), _) => "a larger algo.ent_coef, or a smaller algo.learning_rate",
                (_, Value::Number(_)) => {
                    "a larger algo.exploration_final_eps, or a smaller algo.learning_rate"
                }
                _ => "a smaller algo.learning_rate",
            };
            Symptom::new(
                "the policy has collapsed onto one action",
                format!(
                    "it chose {action:?} at all of {} decisions, whatever it observed",
                    learned.decisions
                ),
                remedy,
            )
        })
    }

    fn no_gain(&self) -> Option<Symptom> {
        let (learned, random) = (&self.learned.as_ref()?.returns, &self.random.returns);
        let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
        let gains: Vec<f64> =
            learned.iter().zip(random).map(|(ours, theirs)| ours - theirs).collect();
        let gain = mean(&gains);
        let squares: Vec<f64> = gains.iter().map(|one| (one - gain).powi(2)).collect();
        let standard_error = (mean(&squares) / (gains.len() - 1) as f64).sqrt();
        (gain <= 2.0 * standard_error && !self.is_hopeless()).then(|| {
            let remedy = match self.algo["gamma"].as_f64() {
                Some(gamma) if gamma < 0.5 => "a larger algo.gamma",
                _ => "more --steps, or a sweep over algo.learning_rate",
            };
            Symptom::new(
                "there is no gain over `random`",
                format!(
                    "on {EPISODES} validation episodes the mean return is {:.4}, against {:.4}; the difference has a standard error of {standard_error:.4}",
                    mean(learned),
                    mean(random)
                ),
                remedy,
            )
        })
    }
}

//! Checks that an env, an observer and a reward keep their contracts.

mod declarations;
mod replay;

use rlgrid_core::{
    Archive, Baseline, Blueprint, Episode, Error, ErrorKind, Registry, Result, Space, Split, Task,
    require,
};
use serde::Serialize;

use replay::{Replay, Trace};

use crate::Player;
use crate::sample::Sample;

const MAX_STEPS: u64 = 100_000;
/// Baselines may search, and restoring is checked on a second episode too; both stop sooner.
const SHORT_STEPS: u64 = 50;

/// How one check came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// The contract held.
    Passed,
    /// There was nothing to check.
    Skipped,
    /// The contract held, but something may hinder learning.
    Noted,
    /// It is broken.
    Failed,
}

/// The result of one check.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// What was checked.
    pub check: &'static str,
    /// How it came out.
    pub verdict: Verdict,
    /// What held, why it was skipped, or what went wrong and where.
    pub detail: String,
}

/// What a check found when it found nothing wrong.
type Checked = Result<(Verdict, String)>;

fn passed(detail: impl Into<String>) -> Checked {
    Ok((Verdict::Passed, detail.into()))
}

fn skipped(detail: impl Into<String>) -> Checked {
    Ok((Verdict::Skipped, detail.into()))
}

impl Finding {
    fn new(check: &'static str, checked: Checked) -> Self {
        let (verdict, detail) = checked.unwrap_or_else(|e| (Verdict::Failed, e.to_string()));
        Self { check, verdict, detail }
    }
}

/// Plays an episode of each split with random actions, for up to `steps` decisions each, and then
/// plays them again in ways that must make no difference.
///
/// If the first playing fails, that is the only finding.
pub fn check(registry: &Registry, blueprint: &Blueprint, steps: u64) -> Result<Vec<Finding>> {
    require!((1..=MAX_STEPS).contains(&steps), "the steps must be from 1 to {MAX_STEPS}");
    let episodes = [
        Episode::training(0, 0),
        Episode::held_out(Split::Validation, 0),
        Episode::held_out(Split::Test, 1),
    ];
    let full = blueprint.clone().with_all_signals();
    let (mut traces, mut out_of_bounds) = (Vec::new(), Ok(()));
    for episode in episodes {
        let mut replay = match full.task() {
            Ok(task) => Replay::new(task),
            Err(error) => return Ok(vec![Finding::new("stepping", Err(error))]),
        };
        let played = replay.play_inspecting(episode, steps, |task| {
            if out_of_bounds.is_ok() {
                out_of_bounds = within_bounds(task).map_err(|error| error.context(name(episode)));
            }
        });
        match played {
            Ok(trace) => traces.push(trace),
            Err(error) => {
                let check = match error.kind() {
                    ErrorKind::NonFinite => "finite values",
                    _ if !allows_an_action(&replay.task) => "masks",
                    _ => "stepping",
                };
                return Ok(vec![Finding::new(check, Err(error))]);
            }
        }
    }

    let decisions: usize = traces.iter().map(Trace::decisions).sum();
    let masks = match blueprint.spec().env.masked {
        true => passed("every decision allows an action on every branch"),
        false => skipped("it has none"),
    };
    let checker = Checker { registry, lean: blueprint, full, steps, traces };
    let checks = [
        ("stepping", passed(format!("{decisions} decisions, over an episode of each split"))),
        ("finite values", passed("in every signal, observation and reward term")),
        ("masks", masks),
        ("spaces", out_of_bounds.and(passed("observations and signals stay within their bounds"))),
        ("scales", scales(blueprint, steps)),
        ("metrics", checker.metrics()),
        ("determinism", checker.determinism()),
        ("reset", checker.reset()),
        ("save and restore", checker.save_and_restore()),
        ("unread signals", checker.unread_signals()),
        ("baselines", checker.baselines()),
        ("presets", declarations::presets(registry, blueprint)),
        ("plots", declarations::plots(&checker.full)),
    ];
    Ok(checks.map(|(check, checked)| Finding::new(check, checked)).into())
}

fn scales(blueprint: &Blueprint, steps: u64) -> Checked {
    let sample = Sample::of(&Player::baseline(blueprint, Baseline::RANDOM)?, 1, steps)?;
    let observation =
        sample.unscaled_observation().map(|e| format!("{e}: keep `algo.norm_obs` on"));
    let reward = sample.unscaled_reward().map(|e| format!("{e}: keep `algo.norm_reward` on"));
    match observation.into_iter().chain(reward).collect::<Vec<_>>().join("; ") {
        none if none.is_empty() => {
            passed("observations and rewards are of a size that networks suit")
        }
        notes => Ok((Verdict::Noted, notes)),
    }
}

fn name(episode: Episode) -> String {
    format!("{} episode {}", episode.split, episode.index)
}

fn allows_an_action(task: &Task) -> bool {
    let mut rest = task.percept().mask;
    let mut branches = task.spec().env.actions.branches().iter();
    branches.all(|&size| rest.split_off(..size).is_none_or(|branch| branch.contains(&true)))
}

fn within_bounds(task: &Task) -> Result<()> {
    let (spec, percept) = (task.spec(), task.percept());
    if let Space::Box { low, high } = &spec.observations {
        for (at, ((value, low), high)) in percept.observation.iter().zip(low).zip(high).enumerate()
        {
            require!(
                low <= value && value <= high,
                "observation element {at} is {value}, outside {low} to {high}"
            );
        }
    }
    for (signal, info) in spec.env.schema.signals() {
        for (at, (&value, (low, high))) in
            percept.signals[signal].iter().zip(&info.bounds).enumerate()
        {
            let (low, high) = (low.unwrap_or(f64::NEG_INFINITY), high.unwrap_or(f64::INFINITY));
            require!(
                low <= value && value <= high,
                "element {at} of signal `{}` is {value}, outside {low} to {high}",
                info.name
            );
        }
    }
    Ok(())
}

struct Checker<'a> {
    registry: &'a Registry,
    /// Publishes only the signals that its observer and reward read.
    lean: &'a Blueprint,
    full: Blueprint,
    steps: u64,
    /// Training first, each from a new task.
    traces: Vec<Trace>,
}

impl Checker<'_> {
    fn replay(&self) -> Result<Replay> {
        self.full.task().map(Replay::new)
    }

    fn metrics(&self) -> Checked {
        let records: Vec<_> = self.traces.iter().filter_map(Trace::record).collect();
        for record in &records {
            for (metric, measure) in self.full.spec().metrics.iter().zip(&record.metrics) {
                let (value, episode) = (measure.value(), name(record.episode));
                require!(!value.is_infinite(), "`{}` is {value} in {episode}", metric.name);
            }
        }
        match records.len() {
            0 => skipped(format!("no episode ended within {} decisions", self.steps)),
            _ => passed("each is declared, and none is infinite"),
        }
    }

    fn determinism(&self) -> Checked {
        let rebuilt = self.registry.blueprint(&self.full.config())?.with_all_signals();
        require!(
            rebuilt.spec() == self.full.spec(),
            "built twice with the same settings, it describes itself differently"
        );
        for expected in &self.traces {
            let mut replay = Replay::new(rebuilt.task()?);
            let trace = replay.play(expected.episode, self.steps)?;
            trace.matches(expected).map_err(|error| error.context("in a second copy"))?;
        }
        passed("a second copy plays the same episodes bit for bit")
    }

    fn reset(&self) -> Checked {
        let mut used = self.replay()?;
        // The first held-out episode follows an unfinished one, and the second a finished one.
        used.play(Episode::training(1, 0), self.traces[0].decisions().div_ceil(2) as u64)?;
        for expected in &self.traces[1..] {
            let trace = used.play(expected.episode, self.steps)?;
            trace.matches(expected).map_err(|error| error.context("after other episodes"))?;
        }
        passed("held-out episodes do not depend on what was played before")
    }

    fn save_and_restore(&self) -> Checked {
        let (first, second, third) = [0, 1, 2].map(|index| Episode::training(0, index)).into();
        let mut original = self.replay()?;
        original.play(first, self.steps)?;
        let length = self.replay()?.play(second, 2 * SHORT_STEPS)?.decisions();
        original.play(second, length as u64 / 2)?;
        if !original.is_running() {
            original.play(second, 0)?;
        }
        let Some(saved) = original.task.save()? else {
            return skipped("a part cannot be saved, so a resumed run starts its episodes afresh");
        };
        let copy = |mut replay: Replay, saved: &Archive| {
            replay.follow(&original);
            replay.task.restore(saved).map(|()| replay)
        };
        let mut used = self.replay()?;
        used.play(Episode::training(1, 0), 1)?;
        let copies = [copy(self.replay()?, &saved)?, copy(used, &saved)?];

        let carry_on = |mut replay: Replay| -> Result<[Trace; 2]> {
            Ok([replay.carry_on(self.steps)?, replay.play(third, SHORT_STEPS)?])
        };
        let expected = carry_on(original)?;
        for copy in copies {
            for (trace, expected) in carry_on(copy)?.iter().zip(&expected) {
                trace.matches(expected).map_err(|error| error.context("after restoring"))?;
            }
        }
        passed("a restored copy carries on bit for bit, into the next episode")
    }

    fn unread_signals(&self) -> Checked {
        let expected = &self.traces[0];
        let trace = Replay::new(self.lean.task()?).play(expected.episode, self.steps)?;
        let unasked = "when only the signals that the observer and reward ask for are published";
        trace.matches_but_for_signals(expected).map_err(|error| error.context(unasked))?;
        passed("leaving them out changes no observation or reward")
    }

    fn baselines(&self) -> Checked {
        let baselines = &self.full.spec().env.baselines;
        let (episode, steps) = (self.traces[2].episode, self.steps.min(SHORT_STEPS));
        for baseline in baselines {
            let in_baseline = |error: Error| error.context(format!("`{}`", baseline.name));
            let mut replay = self.replay()?.with_baseline(&baseline.name);
            let first = replay.play(episode, steps).map_err(in_baseline)?;
            replay.play(episode, steps).and_then(|t| t.matches(&first)).map_err(in_baseline)?;
        }
        match baselines.len() {
            0 => skipped("it has none of its own"),
            _ => passed("each plays, and does the same a second time"),
        }
    }
}

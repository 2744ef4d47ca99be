//! Builds a library from the scenarios in which control is both needed and able to help.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;
use rlgrid_core::{Choice, Error, Result, Split, require, settings};
use rlgrid_feeder::Violation;

use crate::baselines::Controller;
use crate::episodes::own_noise;
use crate::library::{Library, MAX_STORED_SECONDS, OVER_LIMIT, Record, Trial};
use crate::metrics::Tally;
use crate::scenario::Scenario;
use crate::settings::{GridSettings, OfoSettings, ScenarioSettings, within};
use crate::simulator::Simulator;
use crate::system::System;
use crate::timeline::Timeline;

const MAX_CANDIDATES: u64 = 20_000;
/// The supplement's candidates start this far after the others, or after their last if later.
const SUPPLEMENT_OFFSET: u64 = 4000;
/// OFO counts as saturated if it holds every model at its smallest batch from this second on.
const SATURATED_FROM: u32 = 11;
/// A training window reaches this many seconds before the first violation and after the last.
const WINDOW_MARGINS: [u32; 2] = [200, 300];

/// Which candidates to draw, and which to accept.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Screening {
    /// How many candidates to draw.
    pub candidates: u64,
    /// Candidate j has the seed 1000 (`seed_start` + j) + 7.
    pub seed_start: u64,
    /// The split whose parts of long measured profiles the candidates play; by default training.
    pub split: Option<Split>,
    /// The least violation integral with no control, in pu·s.
    pub min_integral: f64,
    /// The same, for a candidate with any overvoltage.
    pub min_overvoltage_integral: f64,
    /// The greatest violation integral with no control.
    pub max_integral: f64,
    /// The least and greatest share of that integral which OFO must remove.
    pub recovery: [f64; 2],
    /// How many scenarios may be accepted in which OFO just holds every model at its smallest batch.
    pub max_saturated: usize,
    /// OFO's throughput weight while screening, in place of `env.ofo.throughput_weight`.
    pub ofo_throughput_weight: f64,
    /// How many more candidates to draw with much PV and little load. Only those with overvoltage
    /// alone are accepted.
    pub supplement: u64,
    /// Rather than append the supplement, put up to this many of it in place of the
    /// undervoltage-only scenarios with the most load.
    pub swap: Option<usize>,
}

impl Default for Screening {
    fn default() -> Self {
        Self {
            candidates: 20,
            seed_start: 0,
            split: None,
            min_integral: 0.2,
            min_overvoltage_integral: 0.01,
            max_integral: 1e9,
            recovery: [0.7, 1.0],
            max_saturated: 5,
            ofo_throughput_weight: 1e-4,
            supplement: 0,
            swap: None,
        }
    }
}

impl Screening {
    fn validate(&self) -> Result<()> {
        within("candidates", self.candidates, 1, MAX_CANDIDATES)?;
        within("supplement", self.supplement, 0, MAX_CANDIDATES)?;
        within("seed-start", self.seed_start, 0, 1_000_000_000_000)?;
        within("min-integral", self.min_integral, 0.0, self.max_integral)?;
        within("min-overvoltage-integral", self.min_overvoltage_integral, 0.0, self.max_integral)?;
        within("ofo-throughput-weight", self.ofo_throughput_weight, 0.0, 1e12)?;
        within("max-recovery", self.recovery[1], -1e6, 1.0)?;
        within("min-recovery", self.recovery[0], -1e6, self.recovery[1])?;
        require!(self.swap.is_none() || self.supplement > 0, "`swap` needs a `supplement`");
        Ok(())
    }

    fn judge(&self, record: &Record, supplement: bool) -> Verdict {
        let Trial { integral, undervoltage_seconds, overvoltage_seconds, .. } = record.none;
        let floor = match (overvoltage_seconds > 0.0, supplement) {
            (false, _) => self.min_integral,
            (true, false) => self.min_overvoltage_integral,
            (true, true) => 1.0,
        };
        let recovery = record.recovery().unwrap_or(1.0);
        if integral < floor {
            Verdict::TooMild
        } else if integral > self.max_integral {
            Verdict::TooSevere
        } else if !(self.recovery[0]..=self.recovery[1]).contains(&recovery) {
            Verdict::RecoveryOutOfRange
        } else if supplement && (undervoltage_seconds > 0.0 || overvoltage_seconds == 0.0) {
            Verdict::NotPureOvervoltage
        } else {
            Verdict::Accepted
        }
    }
}

/// What became of a candidate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// It is in the library.
    Accepted,
    /// With no control it hardly violates.
    TooMild,
    /// With no control it violates too much.
    TooSevere,
    /// OFO removes too little of its violation, or too much.
    RecoveryOutOfRange,
    /// OFO holds every model at its smallest batch, and the library has enough of those.
    Saturated,
    /// Its power flow found no solution.
    Diverged,
    /// It was drawn for the supplement, but has undervoltage or no overvoltage.
    NotPureOvervoltage,
    /// It gave its place to one of the supplement.
    SwappedOut,
    /// It is of the supplement, which had no more places to take.
    Spare,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Accepted => "accepted",
            Self::TooMild => "too-mild",
            Self::TooSevere => "too-severe",
            Self::RecoveryOutOfRange => "recovery-out-of-range",
            Self::Saturated => "saturated",
            Self::Diverged => "diverged",
            Self::NotPureOvervoltage => "not-pure-overvoltage",
            Self::SwappedOut => "swapped-out",
            Self::Spare => "spare",
        })
    }
}

/// One scenario that was tried.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Candidate {
    /// The scenario and its results.
    pub record: Record,
    /// What became of it.
    pub verdict: Verdict,
    /// Whether it was drawn for the overvoltage supplement.
    pub supplement: bool,
    saturated: bool,
}

/// One controller's way through a scenario, second by second.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Replay {
    /// The lowest monitored voltage, in pu.
    pub lowest: Vec<f64>,
    /// The highest.
    pub highest: Vec<f64>,
    /// Each model's name and batch size.
    pub batches: Vec<(String, Vec<f64>)>,
}

/// Screens scenarios on one system.
pub struct Screener {
    system: Arc<System>,
    rules: Screening,
}

impl Screener {
    /// Loads the system of a grid env, given with all its settings, as in
    /// [`Blueprint::config`](rlgrid_core::Blueprint::config).
    pub fn new(env: &Choice, rules: Screening) -> Result<Self> {
        rules.validate()?;
        let grid_envs = crate::SYSTEMS.map(|system| system.name);
        if !grid_envs.contains(&env.name()) {
            return Err(Error::unknown("grid env", env.name(), grid_envs));
        }
        let settings: GridSettings = settings::parse("env", &env.settings())?;
        require!(settings.scenarios.random, "a library needs `env.scenarios.random = true`");
        let system = Arc::new(System::new(GridSettings { site: None, ..settings })?);
        require!(
            rules.split.is_none() || system.timeline.as_ref().is_some_and(Timeline::varies),
            "`split` would do nothing, since episodes are not drawn from a long `csv` profile"
        );
        Ok(Self { system, rules })
    }

    /// The band of the system, in pu.
    pub fn voltage_limits(&self) -> [f64; 2] {
        self.system.settings.voltage_limits
    }

    /// Tries every candidate on the current rayon pool, calling `progress` after each. The result
    /// does not depend on the number of threads.
    pub fn screen(&self, progress: impl Fn() + Sync) -> Result<Vec<Candidate>> {
        let Screening { candidates, supplement, split, .. } = self.rules;
        let usual = &self.system.settings.scenarios;
        let sunny =
            ScenarioSettings { pv_scale: [2.0, 5.0], load_scale: [0.5, 1.0], ..usual.clone() };
        let stored_seconds = AtomicUsize::new(0);
        let attempt = |at: u64| {
            let draws = if at < candidates { usual } else { &sunny };
            let scenario =
                Scenario::draw(&self.system, draws, split.unwrap_or(Split::Train), self.seed(at));
            let candidate = self.candidate(scenario, at >= candidates)?;
            let Record { none, ofo, .. } = &candidate.record;
            let seconds = none.violations.len() + ofo.violations.len();
            require!(
                seconds + stored_seconds.fetch_add(seconds, Ordering::Relaxed)
                    <= MAX_STORED_SECONDS,
                "{OVER_LIMIT}; draw fewer candidates"
            );
            progress();
            Ok(candidate)
        };
        let mut tried: Vec<Candidate> =
            (0..candidates + supplement).into_par_iter().map(attempt).collect::<Result<_>>()?;
        let saturated = tried.iter_mut().filter(|c| c.saturated && c.verdict == Verdict::Accepted);
        saturated.skip(self.rules.max_saturated).for_each(|c| c.verdict = Verdict::Saturated);
        if let Some(most) = self.rules.swap {
            swap_in_supplement(&mut tried, most);
        }
        Ok(tried)
    }

    /// Whether screening might give this very library: its system and its seeds are these.
    pub fn might_give(&self, library: &Library) -> bool {
        let Screening { candidates, supplement, .. } = self.rules;
        let seeds: HashSet<u64> = (0..candidates + supplement).map(|at| self.seed(at)).collect();
        library.records().iter().all(|record| seeds.contains(&record.seed()))
            && library.check(&self.system).is_ok()
    }

    /// The seed of a candidate, counting through the usual ones and then the supplement.
    fn seed(&self, at: u64) -> u64 {
        let Screening { candidates, seed_start, .. } = self.rules;
        let number = at
            .checked_sub(candidates)
            .map_or(at, |extra| SUPPLEMENT_OFFSET.max(candidates) + extra);
        1000 * (seed_start + number) + 7
    }

    /// The library of the accepted candidates.
    pub fn library(&self, candidates: &[Candidate]) -> Result<Library> {
        let accepted = candidates.iter().filter(|candidate| candidate.verdict == Verdict::Accepted);
        Library::new(&self.system, accepted.map(|candidate| candidate.record.clone()).collect())
    }

    /// Plays a scenario again, first with no control and then under OFO.
    pub fn replay(&self, record: &Record) -> Result<[Replay; 2]> {
        record.scenario.check(&self.system)?;
        let under = |ofo| {
            let batches = self.system.model_labels().into_iter().map(|name| (name, Vec::new()));
            let mut replay = Replay { batches: batches.collect(), ..Replay::default() };
            self.play(&record.scenario, ofo, |Simulator { system, state, .. }| {
                let [lowest, highest] = state.envelope;
                replay.lowest.push(lowest);
                replay.highest.push(highest);
                for ((_, sizes), &level) in replay.batches.iter_mut().zip(&state.levels) {
                    sizes.push(system.settings.batch_levels[level].into());
                }
            })?;
            Result::Ok(replay)
        };
        Ok([under(false)?, under(true)?])
    }

    fn candidate(&self, scenario: Scenario, supplement: bool) -> Result<Candidate> {
        let (none, failed_alone) = self.play(&scenario, false, |_| {})?;
        let mut saturated = true;
        let (ofo, failed_with_ofo) =
            self.play(&scenario, true, |Simulator { state, .. }| {
                saturated &=
                    state.second < SATURATED_FROM || state.levels.iter().all(|&level| level == 0);
            })?;
        let seconds = self.system.settings.episode_seconds;
        let window = match none.violations.len() as u32 {
            0 => [0, seconds],
            span => [
                none.first_second.saturating_sub(WINDOW_MARGINS[0]),
                seconds.min(none.first_second + span - 1 + WINDOW_MARGINS[1]),
            ],
        };
        let mut record = Record { scenario, window, none, ofo };
        let diverged = failed_alone || failed_with_ofo;
        let verdict =
            if diverged { Verdict::Diverged } else { self.rules.judge(&record, supplement) };
        if verdict != Verdict::Accepted {
            // Only a library needs these, and they are most of a candidate's memory.
            (record.none.violations, record.ofo.violations) = (Vec::new(), Vec::new());
        }
        Ok(Candidate { record, verdict, supplement, saturated })
    }

    /// Plays a whole scenario. Also says whether its power flow diverged.
    fn play(
        &self,
        scenario: &Scenario,
        ofo: bool,
        mut watch: impl FnMut(&Simulator),
    ) -> Result<(Trial, bool)> {
        let (settings, throughput_weight) =
            (&self.system.settings, self.rules.ofo_throughput_weight);
        let mut simulator = Simulator::new(Arc::clone(&self.system));
        simulator.start(scenario.clone(), own_noise(scenario), 0)?;
        let mut controller = match ofo {
            true => Controller::ofo(&simulator, OfoSettings { throughput_weight, ..settings.ofo }),
            false => Controller::Hold,
        };
        let mut tally = Tally::new(settings.episode_seconds, self.system.models.len());
        let mut violations = Vec::new();
        loop {
            watch(&simulator);
            tally.add(&simulator, settings.episode_seconds);
            let Violation { sum, squared_sum, .. } = simulator.state.violation;
            violations.push([sum as f32, squared_sum as f32]);
            if tally.diverged || simulator.state.second + 1 == settings.episode_seconds {
                break;
            }
            simulator.advance(|simulator, orders| controller.decide(simulator, orders))?;
        }
        let first = violations.iter().position(|sums| sums[0] > 0.0).unwrap_or(0);
        let end = violations.iter().rposition(|sums| sums[0] > 0.0).map_or(0, |last| last + 1);
        let trial = Trial {
            integral: tally.integral,
            violation_seconds: tally.violation_seconds,
            undervoltage_seconds: tally.undervoltage_seconds,
            overvoltage_seconds: tally.overvoltage_seconds,
            first_second: first as u32,
            violations: violations[first..end].to_vec(),
        };
        Ok((trial, tally.diverged))
    }
}

fn swap_in_supplement(candidates: &mut [Candidate], most: usize) {
    let accepted = candidates.iter_mut().filter(|candidate| candidate.verdict == Verdict::Accepted);
    let (incoming, mut outgoing): (Vec<_>, Vec<_>) = accepted.partition(|c| c.supplement);
    outgoing.retain(|candidate| candidate.record.none.overvoltage_seconds == 0.0);
    outgoing.sort_by(|a, b| b.record.load_scale().total_cmp(&a.record.load_scale()));
    let swaps = most.min(incoming.len()).min(outgoing.len());
    outgoing.into_iter().take(swaps).for_each(|candidate| candidate.verdict = Verdict::SwappedOut);
    incoming.into_iter().skip(swaps).for_each(|candidate| candidate.verdict = Verdict::Spare);
}

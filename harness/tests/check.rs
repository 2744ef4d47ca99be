//! The checker must pass a sound env, and catch each way of breaking it under the right heading.

use std::sync::atomic::{AtomicU64, Ordering};

use rlgrid_core::plot::{Figure, Plot};
use rlgrid_core::random::RngExt;
use rlgrid_core::*;
use rlgrid_harness::{Finding, Verdict, check};
use serde_json::json;

static ENTROPY: AtomicU64 = AtomicU64::new(0);

struct Walk {
    flaw: &'static str,
    schema: Schema,
    /// `observation`, `reward` and `unread`.
    signals: [Signal; 3],
    unread_wanted: bool,
    position: f64,
    steps: u64,
    resets: u64,
    plays: u64,
}

impl Walk {
    fn new(flaw: &'static str) -> Self {
        let mut schema = Schema::new();
        let signals = [
            SignalInfo::scalar("observation"),
            SignalInfo::scalar("reward"),
            SignalInfo::scalar("unread").bounds([(0.0, 1.0)]),
        ];
        let signals = signals.map(|info| schema.add(info));
        let (position, steps, resets, plays) = Default::default();
        Self { flaw, schema, signals, unread_wanted: false, position, steps, resets, plays }
    }

    fn when(&self, flaw: &str, value: f64) -> f64 {
        if self.flaw == flaw { value } else { 0.0 }
    }
}

impl Env for Walk {
    fn spec(&self) -> EnvSpec {
        let mut spec = EnvSpec::new(Space::Discrete(2), self.schema.clone());
        spec.masked = true;
        spec.metrics = vec![Metric::new("distance", Better::Higher)];
        spec.baselines = vec![Baseline::new("right", "")];
        let figure = match self.flaw {
            "plots a typo" => Figure::Distribution("distanse".into()),
            "cannot draw" => Figure::Picture { tick: None },
            _ => Figure::Distribution("distance".into()),
        };
        spec.plots = vec![Plot::new("plot", "", figure)];
        spec.presets = vec![Preset::default()];
        if self.flaw == "presets a typo" {
            spec.presets[0].config = json!({ "env": { "speed": 1 } });
        }
        spec
    }

    fn reset(&mut self, episode: &Episode, frame: &mut Frame) -> Result<()> {
        self.position = episode.stream("start").random::<f64>()
            + self.when("is not seeded", ENTROPY.fetch_add(1, Ordering::Relaxed) as f64)
            + self.when("carries over", self.position);
        if episode.split == Split::Train {
            self.position += self.resets as f64;
        }
        (self.steps, self.resets) = (0, self.resets + 1);
        frame.set(self.signals[0], self.position);
        Ok(())
    }

    fn step(&mut self, action: Action, frame: &mut Frame) -> Result<Tick> {
        self.steps += 1;
        self.position += action.index() as f64;
        frame.set(self.signals[0], self.position);
        frame.set(self.signals[1], self.when("leans on unread", self.unread_wanted.into()));
        if self.steps == 7 {
            require!(self.flaw != "fails", "it broke");
            frame.set(self.signals[2], self.when("has a NaN", f64::NAN) + self.when("strays", 2.0));
            frame.mask().fill(self.flaw != "forbids all");
        }
        Ok(if self.steps < 10 { Tick::Decide } else { Tick::Truncated })
    }

    fn play(&mut self, _: &str, frame: &mut Frame) -> Result<Tick> {
        self.plays += 1;
        self.position += self.when("has a baseline with a past", self.plays as f64);
        self.step(Action::new(&[1.0]), frame)
    }

    fn summarize(&mut self, summary: &mut Summary) -> Result<()> {
        summary.set("distance", self.position + self.when("measures infinity", f64::INFINITY));
        Ok(())
    }

    fn request(&mut self, wanted: &[Signal]) {
        self.unread_wanted = wanted.contains(&self.signals[2]);
    }

    fn save(&self) -> Result<Option<Snapshot>> {
        let snapshot = Snapshot::of(&(self.position, self.steps, self.resets))?;
        Ok((self.flaw != "cannot save").then_some(snapshot))
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        (self.position, self.steps, self.resets) = snapshot.read()?;
        match self.flaw {
            "forgets its place" => self.position = 0.0,
            "forgets its past" => self.resets = 0,
            _ => {}
        }
        Ok(())
    }
}

fn findings(flaw: &'static str, steps: u64, verdict: Verdict) -> Vec<Finding> {
    let mut registry = Registry::linked().unwrap();
    registry.add(Entry::env("walk", "", move |_: NoSettings| Ok(Walk::new(flaw)))).unwrap();
    let blueprint = registry.blueprint(&TaskConfig::new("walk")).unwrap();
    let all = check(&registry, &blueprint, steps).unwrap();
    all.into_iter().filter(|finding| finding.verdict == verdict).collect()
}

#[test]
fn a_sound_env_passes_and_what_cannot_be_checked_is_skipped() {
    assert_eq!(findings("", 100, Verdict::Passed).len(), 13);
    assert_eq!(findings("", 1, Verdict::Failed), []);
    assert_eq!(findings("", 5, Verdict::Skipped)[0].check, "metrics");
    assert_eq!(findings("cannot save", 100, Verdict::Skipped)[0].check, "save and restore");
}

#[test]
fn each_flaw_is_found_and_explained() {
    for (flaw, check, detail) in [
        ("fails", "stepping", "decision 7 of train episode 0: env `walk`: it broke"),
        ("has a NaN", "finite values", "decision 7 of train episode 0: signal `unread` is NaN"),
        ("forbids all", "masks", "the mask allows no action"),
        ("strays", "spaces", "signal `unread` is 2, outside 0 to 1"),
        ("measures infinity", "metrics", "`distance` is inf"),
        ("is not seeded", "determinism", "signal `observation` differs after 0 decisions"),
        ("carries over", "reset", "differs after 0 decisions in validation episode 0"),
        ("forgets its place", "save and restore", "differs after 1 decisions in train episode 1"),
        ("forgets its past", "save and restore", "differs after 0 decisions in train episode 2"),
        ("leans on unread", "unread signals", "the reward differs after 1 decisions"),
        ("has a baseline with a past", "baselines", "`right`: signal `observation` differs"),
        ("presets a typo", "presets", "unknown setting `speed`"),
        ("plots a typo", "plots", "did you mean `distance`?"),
        ("cannot draw", "plots", "`render` gives no SVG"),
    ] {
        let failed = findings(flaw, 100, Verdict::Failed);
        let first = failed.first().unwrap_or_else(|| panic!("it missed that the env {flaw}"));
        assert!(first.check == check && first.detail.contains(detail), "{flaw}: {first:?}");
    }
}

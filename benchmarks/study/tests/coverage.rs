//! Simulated studies with a known truth: a 95% interval must cover it 93 to 97% of the time.

use rand_distr::{Exp1, StandardNormal};
use rlgrid_core::random::{RngExt, Stream, stream};
use rlgrid_core::{Measure, Pool};
use rlgrid_study::Estimate;
use rlgrid_study::results::Candidate;
use rlgrid_study::stats::{self, Aggregate, Difference, mean};
use serde_json::json;

const STUDIES: usize = 3000;
const EPISODES: usize = 40;
const SEEDS: [usize; 3] = [3, 5, 30];

/// Draws with mean 0 and variance 1.
type Noise = fn(&mut Stream) -> f64;

fn normal(noise: &mut Stream) -> f64 {
    noise.sample(StandardNormal)
}

fn exponential(noise: &mut Stream) -> f64 {
    noise.sample::<f64, _>(Exp1) - 1.0
}

/// With a skewness of 6.2.
fn log_normal(noise: &mut Stream) -> f64 {
    (normal(noise).exp() - 0.5_f64.exp()) / 2.1612
}

/// The standard deviations of a policy's seeds, of its episodes and of their interaction.
const REGIMES: [(&str, [f64; 3], Noise); 7] = [
    ("seeds dominate", [1.0, 0.1, 0.1], normal),
    ("seeds lead", [1.0, 1.0, 0.5], normal),
    ("neither dominates", [0.4, 1.0, 0.5], normal),
    ("episodes dominate", [0.02, 1.0, 0.2], normal),
    ("only interaction", [0.0, 0.0, 1.0], normal),
    ("skewed episodes", [0.05, 1.0, 0.3], exponential),
    ("very skewed episodes", [0.1, 1.0, 0.3], log_normal),
];

fn candidate(seeds: impl Iterator<Item = usize>, episodes: usize, pool: Pool) -> Candidate {
    let record = |index| {
        json!({ "episode": { "split": "test", "index": index, "seed": 0 }, "terminated": true,
            "decisions": 1, "terms": [], "metrics": [Measure::of(0.0)] })
    };
    let records: Vec<_> = (0..episodes).map(record).collect();
    let trials: Vec<_> =
        seeds.map(|seed| json!({ "episodes": records, "training": { "seed": seed } })).collect();
    let candidate = json!({ "env": "e", "policy": "p", "baseline": false, "description": "",
        "split": "test", "config": {}, "metrics": [{ "name": "m", "pool": pool }], "terms": [],
        "plots": [], "notes": [], "warnings": [], "trials": trials, "showcase": {} });
    serde_json::from_value(candidate).unwrap()
}

fn fill(candidate: &mut Candidate, mut measure: impl FnMut(usize, usize) -> Measure) {
    for (seed, trial) in candidate.trials.iter_mut().enumerate() {
        for (episode, record) in trial.episodes.iter_mut().enumerate() {
            record.metrics[0] = measure(seed, episode);
        }
    }
}

fn draws(count: usize, scale: f64, shape: Noise, noise: &mut Stream) -> Vec<f64> {
    (0..count).map(|_| scale * shape(noise)).collect()
}

/// Gives a policy its own effects on top of `common`, and returns those of the episodes.
fn play(
    candidate: &mut Candidate,
    common: &[f64],
    ([seeds, episodes, both], shape): ([f64; 3], Noise),
    noise: &mut Stream,
) -> Vec<f64> {
    let by_seed = draws(candidate.trials.len(), seeds, normal, noise);
    let by_episode = draws(EPISODES, episodes, shape, noise);
    fill(candidate, |s, e| {
        Measure::of(common[e] + by_seed[s] + by_episode[e] + both * shape(noise))
    });
    by_episode
}

/// Collects the settings whose coverage is out of bounds; `--nocapture` shows them all.
#[derive(Default)]
struct Tally(Vec<String>);

impl Tally {
    /// `study` gives an interval and the truth.
    fn covers(
        &mut self,
        name: &str,
        most: f64,
        mut study: impl FnMut(&mut Stream) -> ([f64; 2], f64),
    ) {
        let mut noise = stream(0, name, 0);
        let hits = (0..STUDIES).map(|_| study(&mut noise));
        let hits = hits.filter(|([low, high], truth)| (low..=high).contains(&truth)).count();
        let percent = 100.0 * hits as f64 / STUDIES as f64;
        println!("{percent:5.1}%  {name}");
        self.0
            .extend((!(93.0..=most).contains(&percent)).then(|| format!("{name}: {percent:.1}%")));
    }

    #[track_caller]
    fn check(self) {
        assert!(self.0.is_empty(), "{:#?}", self.0);
    }
}

#[test]
fn means_over_seeds_and_differences_from_a_baseline() {
    let mut tally = Tally::default();
    for seeds in SEEDS {
        let mut learner = candidate(0..seeds, EPISODES, Pool::Mean);
        let mut baseline = candidate(0..1, EPISODES, Pool::Mean);
        for (regime, spreads, shape) in REGIMES {
            tally.covers(&format!("mean, {seeds} seeds, {regime}"), 97.0, |noise| {
                let episodes = play(&mut learner, &[0.0; EPISODES], (spreads, shape), noise);
                (Estimate::of(&learner, "m").ci.unwrap(), mean(&episodes))
            });
            tally.covers(&format!("difference, {seeds} seeds, {regime}"), 97.0, |noise| {
                // What makes an episode hard for both must cancel.
                let common = draws(EPISODES, 50.0, log_normal, noise);
                fill(&mut baseline, |_, episode| Measure::of(common[episode] - 2.0));
                play(&mut learner, &common, (spreads, shape), noise);
                (Difference::of(&learner, &baseline, "m").unwrap().ci.unwrap(), 2.0)
            });
        }
    }
    tally.check();
}

#[test]
fn differences_between_learners() {
    let mut tally = Tally::default();
    for (ours, theirs) in [(0..3, 0..3), (0..5, 0..5), (0..3, 3..8), (0..30, 0..5)] {
        let mut both = [&ours, &theirs].map(|seeds| candidate(seeds.clone(), EPISODES, Pool::Mean));
        for (regime, spreads, shape) in [0, 2, 3].map(|at| REGIMES[at]) {
            tally.covers(&format!("seeds {ours:?} minus {theirs:?}, {regime}"), 97.0, |noise| {
                for learner in &mut both {
                    play(learner, &[0.0; EPISODES], (spreads, shape), noise);
                }
                (Difference::of(&both[0], &both[1], "m").unwrap().ci.unwrap(), 0.0)
            });
        }
    }
    tally.check();
}

#[test]
fn means_over_the_episodes_of_a_single_policy() {
    let mut tally = Tally::default();
    let shapes: [(&str, Noise, &[usize]); 3] = [
        ("normal", normal, &[3, 10, 30]),
        ("exponential", exponential, &[15, 30, 100]),
        ("log-normal", log_normal, &[50, 100]),
    ];
    for (name, shape, counts) in shapes {
        for &episodes in counts {
            let mut policy = candidate(0..1, episodes, Pool::Mean);
            tally.covers(&format!("{episodes} {name} episodes"), 97.0, |noise| {
                fill(&mut policy, |_, _| Measure::of(shape(noise)));
                (Estimate::of(&policy, "m").ci.unwrap(), 0.0)
            });
        }
    }
    tally.check();
}

#[test]
fn ratios_sums_and_metrics_that_some_episodes_lack() {
    let mut tally = Tally::default();
    // An episode's rate rises with its size, so the ratio of totals is not the mean of the rates.
    let ratio = |size: f64, gain: f64| Measure::ratio(size * (size + gain), size);
    let sometimes =
        |size: f64, gain: f64| Measure::of(if size < 1.3 { f64::NAN } else { size + gain });
    type Measurement = fn(f64, f64) -> Measure;
    let pools: [(Pool, Measurement, f64, f64); 3] = [
        (Pool::Ratio, ratio, 13.0 / 6.0, 1.0),
        (Pool::Sum, |size, gain| Measure::of(size + gain), 2.0, EPISODES as f64),
        (Pool::Mean, sometimes, 2.15, 1.0),
    ];
    for (pool, measure, truth, scale) in pools {
        let sizes = |noise: &mut Stream| draws(EPISODES, 1.0, |n| n.random_range(1.0..3.0), noise);
        let mut baseline = candidate(0..1, EPISODES, pool);
        tally.covers(&format!("{pool:?} of a single policy"), 97.0, |noise| {
            let sizes = sizes(noise);
            fill(&mut baseline, |_, e| measure(sizes[e], 0.0));
            (Estimate::of(&baseline, "m").ci.unwrap(), truth * scale)
        });
        for seeds in SEEDS {
            let mut learner = candidate(0..seeds, EPISODES, pool);
            tally.covers(&format!("{pool:?} difference, {seeds} seeds"), 97.0, |noise| {
                let (sizes, by_seed) = (sizes(noise), draws(seeds, 0.2, normal, noise));
                let by_episode = draws(EPISODES, 1.0, normal, noise);
                fill(&mut baseline, |_, e| measure(sizes[e], 0.0));
                fill(&mut learner, |s, e| measure(sizes[e], 0.5 + by_seed[s] + by_episode[e]));
                (Difference::of(&learner, &baseline, "m").unwrap().ci.unwrap(), 0.5 * scale)
            });
        }
    }
    tally.check();
}

#[test]
fn aggregates_across_envs() {
    let mut tally = Tally::default();
    for (layout, centers) in [("alike", [0.9; 3]), ("apart", [0.4, 0.8, 1.2])] {
        let scores = |runs: usize, lead: f64, noise: &mut Stream| {
            let task =
                |center: f64| (0..runs).map(|_| center + lead + 0.2 * normal(noise)).collect();
            centers.map::<_, Vec<f64>>(task)
        };
        let population = scores(100_000, 0.0, &mut stream(0, "population", 0));
        for seeds in SEEDS {
            // These may err on the safe side, as Welch's interval does for three seeds.
            for (aggregate, most) in [
                (Aggregate::Mean, 98.0),
                (Aggregate::Iqm, 98.0),
                (Aggregate::Median, 100.0),
                (Aggregate::OptimalityGap, 100.0),
            ] {
                let truth = aggregate.of(&population);
                tally.covers(
                    &format!("{aggregate:?}, {seeds} seeds, envs {layout}"),
                    most,
                    |noise| (aggregate.interval(&scores(seeds, 0.0, noise)).unwrap(), truth),
                );
            }
            // A lead of √2 standard deviations wins with the probability Φ(1).
            tally.covers(&format!("improvement, {seeds} seeds, envs {layout}"), 100.0, |noise| {
                let (x, y) = (scores(seeds, 0.2 * 2_f64.sqrt(), noise), scores(seeds, 0.0, noise));
                (stats::improvement_interval(&x, &y), 0.841_345)
            });
        }
    }
    tally.check();
}

#[test]
fn nothing_is_established_without_evidence() {
    let (mut learner, mut baseline) =
        (candidate(0..3, 5, Pool::Mean), candidate(0..1, 5, Pool::Mean));
    for policy in [&mut learner, &mut baseline] {
        fill(policy, |_, episode| Measure::of(0.1 * episode as f64 + 0.7));
    }
    let same = Difference::of(&learner, &baseline, "m").unwrap();
    assert!(same.mean == Some(0.0) && !same.is_established(), "{same:?}");

    for policy in [&mut learner, &mut baseline] {
        policy.metrics[0].pool = Pool::Max;
    }
    assert_eq!(Estimate::of(&baseline, "m").ci, None);
    assert_eq!(Difference::of(&learner, &baseline, "m").unwrap().ci, None);

    let once = candidate(0..1, 1, Pool::Mean);
    assert_eq!(Difference::of(&once, &once, "m").unwrap().ci, None);
    baseline.config = json!({ "env": { "load": 2 } });
    assert_eq!(Difference::of(&learner, &baseline, "m"), None);
}

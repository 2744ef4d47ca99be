//! Statistics across envs, on scores that are normalised so that envs weigh alike.

use rlgrid_chart::{Axes, Mark};
use rlgrid_core::Metric;
use rlgrid_study::results::extend_distinct;
use rlgrid_study::stats::{self, Aggregate};
use serde_json::{Value, json};

use crate::comparison::{Comparison, PolicyRow, sign};
use crate::figures::Figure;
use crate::part::{Captioned, Part};
use crate::table::{Cell, Table};
use crate::text::{Digits, count};

const AGGREGATES: [(Aggregate, &str, &str); 4] = [
    (Aggregate::Iqm, "iqm", "IQM ↑"),
    (Aggregate::Mean, "mean", "mean ↑"),
    (Aggregate::Median, "median", "median ↑"),
    (Aggregate::OptimalityGap, "optimality_gap", "optimality gap ↓"),
];

/// The learners that have several seeds on every env.
pub struct Across<'a> {
    learners: Vec<Learner<'a>>,
    scales: Vec<Normaliser<'a>>,
}

struct Learner<'a> {
    name: &'a str,
    label: String,
    style: usize,
    /// For each env, a normalised score for each seed.
    scores: Vec<Vec<f64>>,
}

/// The chance that a run of one learner beats a run of another.
struct Improvement<'a> {
    of: &'a Learner<'a>,
    over: &'a Learner<'a>,
    probability: f64,
    interval: [f64; 2],
}

impl<'a> Across<'a> {
    pub fn new(comparisons: &'a [Comparison<'a>]) -> Option<Self> {
        let mut scales: Vec<Normaliser> = Vec::new();
        for comparison in comparisons {
            let is_plain = comparison.review.is_none() && comparison.shift.is_empty();
            // Runs that count twice would pass for more evidence.
            let is_new = scales.iter().all(|scale| scale.comparison.env != comparison.env);
            if is_plain && is_new && !comparison.has_groups() {
                scales.extend(Normaliser::new(comparison));
            }
        }
        let learner = |first: &'a PolicyRow<'a>| {
            let namesake =
                |scale: &Normaliser<'a>| scale.comparison.learners().find(|c| c.name == first.name);
            let all: Vec<_> = scales.iter().map(namesake).collect::<Option<_>>()?;
            let scores = scales.iter().zip(&all).map(|(scale, learner)| scale.scores(learner));
            let label = all.iter().find(|c| c.candidate.in_sample).unwrap_or(&first).label.clone();
            Some(Learner {
                name: &first.name,
                label,
                style: first.style,
                scores: scores.collect::<Option<_>>()?,
            })
        };
        let learners: Vec<_> = scales.first()?.comparison.learners().filter_map(learner).collect();
        (!learners.is_empty()).then_some(Self { learners, scales })
    }

    pub fn has_several_envs(&self) -> bool {
        self.scales.len() > 1
    }

    fn anchors(&self) -> Vec<String> {
        self.scales.iter().map(Normaliser::describe).collect()
    }

    pub fn part(&self) -> Part {
        let row = |learner: &Learner| {
            let cells = AGGREGATES.map(|(aggregate, ..)| {
                let interval = aggregate.interval(&learner.scores);
                Cell::ranged(aggregate.of(&learner.scores), interval, Digits::Fixed(2))
            });
            let name = Cell { style: Some(learner.style), ..Cell::text(&learner.label) };
            [name].into_iter().chain(cells).collect()
        };
        let header =
            [Cell::text("policy")].into_iter().chain(AGGREGATES.map(|a| Cell::figure(a.2)));
        let aggregates = Captioned {
            name: "aggregates",
            caption: format!("normalised scores on {}", count(self.scales.len(), "env")),
            table: Table::new(header, self.learners.iter().map(row).collect()),
            key: format!(
                "The 95% intervals are over seeds, and can be too wide for the median and the gap. \
                 They take these envs, their episodes and \
                 their scales as given ({}).",
                self.anchors().join("; ")
            ),
        };
        let mut part = Part::new("All envs", vec![aggregates], Vec::new());
        for Normaliser { comparison, .. } in &self.scales {
            let caveats = comparison.caveats().into_iter();
            extend_distinct(
                &mut part.inherited,
                caveats.map(|text| format!("{}: {text}", comparison.env)),
            );
        }
        part
    }

    pub fn json(&self) -> Value {
        let aggregates = self.learners.iter().map(|Learner { name, scores, .. }| {
            let runs = scores[0].len();
            let matrix = scores.iter().all(|task| task.len() == runs).then(|| {
                (0..runs)
                    .map(|run| scores.iter().map(|task| task[run]).collect::<Value>())
                    .collect::<Value>()
            });
            let mut entry = json!({ "policy": name, "scores": scores, "score_matrix": matrix });
            for (aggregate, key, _) in AGGREGATES {
                entry[key] =
                    json!({ "value": aggregate.of(scores), "ci": aggregate.interval(scores) });
            }
            entry
        });
        let improvements = self.improvements().into_iter().map(|improvement| {
            json!({
                "policy": improvement.of.name,
                "over": improvement.over.name,
                "probability": improvement.probability,
                "ci": improvement.interval,
                "claimed": improvement.interval[0] > 0.5,
            })
        });
        json!({
            "tasks": self.scales.iter().map(|scale| scale.comparison.env).collect::<Value>(),
            "normalisation": self.anchors(),
            "aggregates": aggregates.collect::<Value>(),
            "improvement": improvements.collect::<Value>(),
        })
    }

    /// For each pair of learners, in both orders.
    fn improvements(&self) -> Vec<Improvement<'_>> {
        let pairs =
            self.learners.iter().flat_map(|of| self.learners.iter().map(move |over| (of, over)));
        let improvements =
            pairs.filter(|(of, over)| of.name != over.name).map(|(of, over)| Improvement {
                of,
                over,
                probability: stats::probability_of_improvement(&of.scores, &over.scores),
                interval: stats::improvement_interval(&of.scores, &over.scores),
            });
        improvements.collect()
    }

    pub fn figures(&self) -> Vec<Figure> {
        [self.profiles(), self.improvement()].into_iter().flatten().collect()
    }

    fn profiles(&self) -> Option<Figure> {
        const POINTS: u32 = 200;
        let all = || self.learners.iter().flat_map(|learner| learner.scores.concat());
        let (low, high) = (all().fold(0.0, f64::min), all().fold(1.0, f64::max));
        let thresholds: Vec<f64> = (0..=POINTS)
            .map(|at| low + (high - low) * (1.04 * f64::from(at) / f64::from(POINTS) - 0.02))
            .collect();
        let marks = self.learners.iter().flat_map(|Learner { label, style, scores, .. }| {
            let band = thresholds.iter().zip(stats::profile_band(scores, &thresholds));
            let line = thresholds.iter().zip(stats::profile(scores, &thresholds));
            let band = Mark::band(label, band.map(|(&at, [low, high])| [at, low, high]));
            let line = Mark::line(label, line.map(|(&at, share)| [at, share]));
            [band.style(*style), line.style(*style)]
        });
        let axes =
            Axes::new("normalised score τ", "share of runs above τ").marks(marks).x_guides([1.0]);
        let caption = "A curve that lies above another everywhere is the better. Bands are pointwise 95% intervals.";
        Figure::of_panels("profiles", "Performance profiles", caption, vec![axes])
    }

    fn improvement(&self) -> Option<Figure> {
        let mut improvements = self.improvements();
        improvements.retain(|i| {
            (i.probability - 0.5 > 1e-9) || (i.probability - 0.5 > -1e-9 && i.of.name < i.over.name)
        });
        let dots = improvements.iter().map(|&Improvement { of, over, probability, interval }| {
            let label = format!("{} > {}", of.label, over.label);
            let dot = Mark::dot(&label, probability, Some(interval), format!("{probability:.2}"));
            dot.style(of.style).hollow(interval[0] <= 0.5)
        });
        let axes = Axes::new("probability", "").marks(dots).x_guides([0.5, 1.0]);
        let caption = "The chance that a run of one learner beats a run of the other, with its 95% \
                       interval. A dot is filled where that excludes 0.5.";
        Figure::of_panels("improvement", "Probability of improvement", caption, vec![axes])
    }
}

/// Maps one env's scores so that the random policy, or else the worst, is 0, and the best baseline,
/// or else the best policy, is 1.
struct Normaliser<'a> {
    comparison: &'a Comparison<'a>,
    metric: &'a Metric,
    zero: (&'a str, f64),
    one: (&'a str, f64),
}

impl<'a> Normaliser<'a> {
    fn new(comparison: &'a Comparison<'a>) -> Option<Self> {
        let metric = comparison.score.as_ref()?;
        let scored =
            comparison.rows.iter().filter_map(|c| Some((c, c.estimate(&metric.name).mean?)));
        let mut ranked: Vec<_> = scored.collect();
        ranked.sort_by(|a, b| (a.1 * sign(metric)).total_cmp(&(b.1 * sign(metric))));
        let best = ranked.last()?;
        let zero = ranked.iter().find(|c| c.0.is_random() && c.1 != best.1).or(ranked.first())?;
        let is_above = |score: f64| (score - zero.1) * sign(metric) > 0.0;
        let one = ranked.iter().rfind(|c| c.0.candidate.baseline && is_above(c.1)).unwrap_or(best);
        is_above(one.1).then(|| Self {
            comparison,
            metric,
            zero: (&zero.0.label, zero.1),
            one: (&one.0.label, one.1),
        })
    }

    fn scores(&self, learner: &PolicyRow) -> Option<Vec<f64>> {
        let scores = learner.candidate.scores(&self.metric.name);
        let normalise = |score: &f64| (score - self.zero.1) / (self.one.1 - self.zero.1);
        (scores.len() > 1).then(|| scores.iter().map(normalise).collect())
    }

    fn describe(&self) -> String {
        let (env, metric) = (self.comparison.env, &self.metric.label);
        format!("{env}: {metric}, with {} at 0 and {} at 1", self.zero.0, self.one.0)
    }
}

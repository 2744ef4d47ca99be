//! Statistics across envs, on scores that are normalised so that envs weigh alike.

use serde_json::{Value, json};

use crate::comparison::{Comparison, Contender};
use crate::exhibit::{Exhibit, arranged};
use crate::table::{Cell, Table};
use crate::tables::{self, Chance, sign};
use crate::text::Digits;
use rlgrid_chart::{Axes, Mark};
use rlgrid_study::stats::{self, Aggregate, SEEDS_TO_CLAIM};

const AGGREGATES: [(Aggregate, &str, &str); 4] = [
    (Aggregate::Iqm, "iqm", "IQM ↑"),
    (Aggregate::Mean, "mean", "mean ↑"),
    (Aggregate::Median, "median", "median ↑"),
    (Aggregate::OptimalityGap, "optimality_gap", "optimality gap ↓"),
];

/// The learners that have several seeds on every env.
pub struct Across<'a> {
    learners: Vec<Learner<'a>>,
    /// For each env, what its 0 and 1 are.
    anchors: Vec<String>,
}

struct Learner<'a> {
    contender: &'a Contender<'a>,
    /// For each env, a normalised score for each seed.
    scores: Vec<Vec<f64>>,
}

impl<'a> Across<'a> {
    pub fn new(comparisons: &'a [Comparison<'a>]) -> Option<Self> {
        let scales: Vec<Normaliser> =
            comparisons.iter().filter(|c| c.review.is_none()).filter_map(Normaliser::new).collect();
        let learners = scales.first()?.comparison.learners().filter_map(|contender| {
            let scores = scales.iter().map(|scale| scale.scores(&contender.label));
            Some(Learner { contender, scores: scores.collect::<Option<_>>()? })
        });
        let learners: Vec<_> = learners.collect();
        let anchors = scales.iter().map(Normaliser::describe).collect();
        (!learners.is_empty()).then_some(Self { learners, anchors })
    }

    pub fn caption(&self) -> String {
        format!(
            "Normalised scores with 95% stratified bootstrap intervals ({}).",
            self.anchors.join("; ")
        )
    }

    pub fn table(&self) -> Table {
        let row = |learner: &Learner| {
            let cells = AGGREGATES.map(|(aggregate, ..)| {
                let interval = aggregate.interval(&learner.scores);
                Cell::number(aggregate.of(&learner.scores), Some(interval), Digits::Fixed(3))
            });
            [tables::name(learner.contender)].into_iter().chain(cells).collect()
        };
        let header =
            [Cell::text("policy")].into_iter().chain(AGGREGATES.map(|a| Cell::figure(a.2)));
        Table {
            header: header.collect(),
            rows: self.learners.iter().map(row).collect(),
            divider: None,
        }
    }

    pub fn json(&self) -> Value {
        let aggregates = self.learners.iter().map(|Learner { contender, scores }| {
            let mut entry = json!({ "policy": contender.label, "scores": scores });
            for (aggregate, key, _) in AGGREGATES {
                entry[key] =
                    json!({ "value": aggregate.of(scores), "ci": aggregate.interval(scores) });
            }
            entry
        });
        let improvements = self.pairs(true).map(|(x, y, chance)| {
            json!({
                "policy": x.label,
                "over": y.label,
                "probability": chance.probability,
                "ci": chance.interval,
                "claimed": chance.claimed,
            })
        });
        let (aggregates, improvements): (Value, Value) =
            (aggregates.collect(), improvements.collect());
        json!({ "normalisation": self.anchors, "aggregates": aggregates, "improvement": improvements })
    }

    /// Each pair of learners, in both orders or with the likelier winner first.
    fn pairs(
        &self,
        both_ways: bool,
    ) -> impl Iterator<Item = (&Contender<'a>, &Contender<'a>, Chance)> {
        let learners = || self.learners.iter().enumerate();
        let all = learners().flat_map(move |x| learners().map(move |y| (x, y)));
        all.filter_map(move |((i, x), (j, y))| {
            let lead = stats::probability_of_improvement(&x.scores, &y.scores) - 0.5;
            let wanted = i != j && (both_ways || lead > 1e-9 || (lead > -1e-9 && i < j));
            Some((
                x.contender,
                y.contender,
                wanted.then(|| Chance::of(&x.scores, &y.scores, false))??,
            ))
        })
    }

    pub fn exhibits(&self) -> Vec<Exhibit> {
        [self.profiles(), self.improvement()].into_iter().flatten().collect()
    }

    fn profiles(&self) -> Option<Exhibit> {
        const POINTS: u32 = 200;
        let all = || self.learners.iter().flat_map(|learner| learner.scores.concat());
        let (low, high) = (all().fold(0.0, f64::min), all().fold(1.0, f64::max));
        let thresholds: Vec<f64> = (0..=POINTS)
            .map(|at| low + (high - low) * (1.04 * f64::from(at) / f64::from(POINTS) - 0.02))
            .collect();
        let marks = self.learners.iter().flat_map(|Learner { contender, scores }| {
            let band = thresholds.iter().zip(stats::profile_band(scores, &thresholds));
            let line = thresholds.iter().zip(stats::profile(scores, &thresholds));
            let band = Mark::band(&contender.label, band.map(|(&at, [low, high])| [at, low, high]));
            let line = Mark::line(&contender.label, line.map(|(&at, share)| [at, share]));
            [band.color(contender.color), line.color(contender.color)]
        });
        let axes =
            Axes::new("normalised score τ", "share of runs above τ").marks(marks).x_guides([1.0]);
        let caption = "A curve that lies above another everywhere is the better. Bands are pointwise 95% intervals.";
        Exhibit::single("profiles", "Performance profiles", caption.to_owned(), |c| {
            arranged(c, vec![axes])
        })
    }

    fn improvement(&self) -> Option<Exhibit> {
        const MOST_PAIRS: usize = 15;
        let bars = self.pairs(false).take(MOST_PAIRS).map(|(x, y, chance)| {
            let mark = if chance.claimed { "*" } else { "" };
            let (label, value) = (format!("{} > {}", x.label, y.label), chance.probability);
            Mark::bar(&label, value, Some(chance.interval), format!("{value:.2}{mark}"))
                .color(x.color)
        });
        let axes = Axes::new("probability", "").marks(bars).x_guides([0.5, 1.0]);
        let caption = format!(
            "The chance that a run of one algorithm beats a run of the other. A star marks a gain: \
             the interval excludes 0.5, with at least {SEEDS_TO_CLAIM} seeds."
        );
        Exhibit::single("improvement", "Probability of improvement", caption, |c| {
            arranged(c, vec![axes])
        })
    }
}

/// Maps one env's scores so that the random policy, or else the worst, is 0, and the best baseline,
/// or else the best policy, is 1.
struct Normaliser<'a> {
    comparison: &'a Comparison<'a>,
    zero: (&'a str, f64),
    one: (&'a str, f64),
}

impl<'a> Normaliser<'a> {
    fn new(comparison: &'a Comparison<'a>) -> Option<Self> {
        let metric = comparison.score();
        let scored =
            comparison.contenders.iter().filter_map(|c| Some((c, c.estimate(&metric.name).mean?)));
        let mut ranked: Vec<_> = scored.collect();
        ranked.sort_by(|a, b| (a.1 * sign(metric)).total_cmp(&(b.1 * sign(metric))));
        let best = ranked.last()?;
        let zero = ranked.iter().find(|c| c.0.is_random() && c.1 != best.1).or(ranked.first())?;
        let is_above = |score: f64| (score - zero.1) * sign(metric) > 0.0;
        let one = ranked.iter().rfind(|c| c.0.entrant.baseline && is_above(c.1)).unwrap_or(best);
        is_above(one.1).then(|| Self {
            comparison,
            zero: (&zero.0.label, zero.1),
            one: (&one.0.label, one.1),
        })
    }

    fn scores(&self, label: &str) -> Option<Vec<f64>> {
        let learner = self.comparison.learners().find(|learner| learner.label == label)?;
        let scores = learner.entrant.scores(&self.comparison.score().name);
        let normalise = |score: &f64| (score - self.zero.1) / (self.one.1 - self.zero.1);
        (scores.len() > 1).then(|| scores.iter().map(normalise).collect())
    }

    fn describe(&self) -> String {
        let (env, metric) = (self.comparison.env, &self.comparison.score().name);
        format!("{env}: {metric}, with {} at 0 and {} at 1", self.zero.0, self.one.0)
    }
}

//! The trade-off between two metrics, over the trials of sweeps.

use rlgrid_chart::{Axes, GREY, Mark};
use rlgrid_core::{Better, Error, Metric, Result, Split, require};
use rlgrid_study::Results;
use rlgrid_study::ranking::{Ranking, Standing};
use rlgrid_study::results::{Candidate, extend_distinct};
use rlgrid_study::stats::t_interval;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::caveats::CAUTION;
use crate::comparison::{RETURN, sign};
use crate::figures::{Figure, axis_label};
use crate::part::{Captioned, Part};
use crate::table::{Cell, Table};
use crate::text::{Digits, count};
use crate::{Selection, labels};

pub struct Front {
    pub env: String,
    episodes: u64,
    metrics: [Metric; 2],
    /// Policy by policy, along the first metric.
    pub points: Vec<Point>,
    /// How many trials lack one of the metrics.
    undefined: usize,
}

/// One trial's means on the validation episodes.
#[derive(Serialize)]
pub struct Point {
    policy: String,
    trial: usize,
    settings: Map<String, Value>,
    x: f64,
    y: f64,
    /// Whether another trial, of any policy, is as good in both metrics and better in one.
    dominated: bool,
    x_ci: Option<[f64; 2]>,
    y_ci: Option<[f64; 2]>,
    cautions: Vec<String>,
}

impl Front {
    pub fn new(results: &Results, names: &[String; 2], selection: &Selection) -> Result<Self> {
        let first = results.rankings.first();
        let first = first
            .ok_or_else(|| Error::input("--front needs the folders of sweeps, and none is one"))?;
        check(results, first, names)?;
        let known = selection.metrics(first.metrics.clone());
        let metric = |name: &String| {
            let unknown =
                || Error::unknown("metric", name, known.iter().map(|m| &m.name)).context("--front");
            let metric = known.iter().find(|metric| metric.name == *name).ok_or_else(unknown)?;
            require!(
                metric.better != Better::Neither,
                "--front: neither more nor less `{name}` is better"
            );
            Ok(metric.clone())
        };
        let metrics = [metric(&names[0])?, metric(&names[1])?];
        let mut front = Self {
            env: first.env.clone(),
            episodes: first.episodes,
            metrics,
            points: Vec::new(),
            undefined: 0,
        };
        for ranking in &results.rankings {
            let own = policy(results, ranking);
            let name = selection.renamed(&own).unwrap_or(&own);
            if selection.place(&[name, &own]).is_some() {
                front.add(ranking, name);
            }
        }
        let policies = front.policies();
        let place = |point: &Point| policies.iter().position(|policy| *policy == point.policy);
        front.points.sort_by(|a, b| place(a).cmp(&place(b)).then(a.x.total_cmp(&b.x)));
        let dominated = front.dominated(&front.points.iter().collect::<Vec<_>>());
        front.points.iter_mut().zip(dominated).for_each(|(point, is)| point.dominated = is);
        Ok(front)
    }

    fn add(&mut self, ranking: &Ranking, policy: &str) {
        let entries = ranking.json();
        for (at, standing) in ranking.standings.iter().enumerate() {
            let [x, y] = self.metrics.each_ref().map(|metric| standing.mean(&metric.name));
            let [x_ci, y_ci] =
                self.metrics.each_ref().map(|m| t_interval(&standing.scores(&m.name)));
            if !(x.is_finite() && y.is_finite()) {
                self.undefined += 1;
                continue;
            }
            self.points.push(Point {
                policy: policy.to_owned(),
                trial: standing.trial,
                settings: entries[at]["settings"].as_object().cloned().unwrap_or_default(),
                x,
                y,
                dominated: false,
                x_ci,
                y_ci,
                cautions: ranking.cautions(standing).map(str::to_owned).collect(),
            });
        }
    }

    fn policies(&self) -> Vec<String> {
        let mut policies = Vec::new();
        extend_distinct(&mut policies, self.points.iter().map(|point| point.policy.clone()));
        policies
    }

    /// For each of the points, whether another of them dominates it.
    fn dominated(&self, points: &[&Point]) -> Vec<bool> {
        let [x_sign, y_sign] = self.metrics.each_ref().map(sign);
        let merits: Vec<_> =
            points.iter().map(|point| [x_sign * point.x, y_sign * point.y]).collect();
        merits
            .iter()
            .map(|a| merits.iter().any(|b| b[0] >= a[0] && b[1] >= a[1] && a != b))
            .collect()
    }

    pub fn part(&self) -> Part {
        let digits = [
            Digits::fitting(self.points.iter().map(|p| p.x)),
            Digits::fitting(self.points.iter().map(|p| p.y)),
        ];
        let row = |point: &Point| {
            let mark =
                if point.cautions.is_empty() { String::new() } else { format!(" {CAUTION}") };
            vec![
                Cell::text(format!("{}{mark}", point.policy)),
                Cell::text(labels::settings(&point.settings)),
                Cell::number(point.x, point.x_ci, digits[0]),
                Cell::number(point.y, point.y_ci, digits[1]),
                Cell::text(if point.dominated { "dominated" } else { "on the front" }),
            ]
        };
        let headings = self.metrics.each_ref().map(Cell::heading);
        let header = ["policy", "settings"]
            .map(Cell::text)
            .into_iter()
            .chain(headings)
            .chain([Cell::text("place")]);
        let dividers = (1..self.points.len())
            .filter(|&at| self.points[at].policy != self.points[at - 1].policy);
        let table = Table {
            dividers: dividers.collect(),
            ..Table::new(header, self.points.iter().map(row).collect())
        };
        let episodes = count(self.episodes as usize, "validation episode");
        let front = Captioned {
            name: "front",
            caption: format!(
                "the trade-off over {} on {episodes}",
                count(self.points.len(), "trial")
            ),
            table,
            key: "± gives the 95% interval over seeds. Dominance is judged by the means alone."
                .to_owned(),
        };
        let mut caveats = Vec::new();
        let cautions = self.points.iter().flat_map(|point| &point.cautions);
        extend_distinct(&mut caveats, cautions.map(|caution| format!("{CAUTION} {caution}")));
        if self.undefined > 0 {
            caveats.push(format!(
                "Left out, for want of one of the metrics: {}.",
                count(self.undefined, "trial")
            ));
        }
        Part::new(&self.env, vec![front], caveats)
    }

    pub fn figure(&self) -> Option<Figure> {
        let marks = self.policies().into_iter().enumerate().flat_map(|(at, policy)| {
            let own: Vec<&Point> =
                self.points.iter().filter(|point| point.policy == policy).collect();
            let best = own.iter().zip(self.dominated(&own)).filter(|point| !point.1);
            let dots = |dominated: bool| {
                let points = own.iter().filter(|point| point.dominated == dominated);
                Mark::points(&policy, points.map(|point| [point.x, point.y])).hollow(dominated)
            };
            let line = Mark::line(&policy, best.map(|(point, _)| [point.x, point.y]));
            [line, dots(true), dots(false)].map(|mark| mark.style(at + usize::from(at >= GREY)))
        });
        let [x, y] = &self.metrics;
        let axes = Axes::new(axis_label(x), axis_label(y)).marks(marks);
        let caption = "Each marker is a trial's mean on the validation episodes, and is hollow if \
                       another trial dominates it. A line joins each policy's own front.";
        Figure::of_panels(
            "front",
            &format!("The trade-off between {} and {}", x.label, y.label),
            caption,
            vec![axes],
        )
    }
}

/// Refuses sweeps whose scores do not compare.
fn check(results: &Results, first: &Ranking, names: &[String; 2]) -> Result<()> {
    require!(names[0] != names[1], "--front needs two different metrics");
    for other in &results.rankings {
        require!(
            other.env == first.env,
            "--front needs sweeps of one env, not {} and {}",
            first.env,
            other.env
        );
        require!(
            other.episodes == first.episodes,
            "--front needs sweeps that played the same validation episodes, not {} and {}; give each sweep the same --episodes",
            first.episodes,
            other.episodes
        );
    }
    let played: Vec<&Candidate> = results
        .candidates
        .iter()
        .filter(|e| e.env == first.env && e.split == Split::Validation)
        .collect();
    let rewards_differ = results.rankings.iter().any(|ranking| ranking.rewards_differ)
        || played.iter().any(|candidate| !labels::share_reward(candidate, played[0]));
    require!(
        !(rewards_differ && names.iter().any(|name| name == RETURN)),
        "--front: the trials' rewards differ, so their returns do not compare; choose two of the env's metrics"
    );
    Ok(())
}

/// Version 0.1.0 did not store it, but did play the best trial again beside the baselines.
fn policy(results: &Results, ranking: &Ranking) -> String {
    let replays = |candidate: &Candidate, best: &Standing| {
        candidate.variant.is_some()
            && candidate.scores(&ranking.metric) == best.scores(&ranking.metric)
    };
    let best = ranking.standings.first().filter(|_| ranking.policy.is_empty());
    let replayed = best.and_then(|best| results.candidates.iter().find(|e| replays(e, best)));
    replayed.map_or(&ranking.policy, |candidate| &candidate.policy).clone()
}

//! How the results came about: a paragraph for a paper, the inputs and the runs.

use rlgrid_study::results::{Training, extend_distinct};

use crate::comparison::{Comparison, PolicyRow};
use crate::table::{Cell, Table};
use crate::text::{Digits, count};
use crate::{Report, ranking, tables};

const INTERVALS: &str = "Each metric was first pooled over a policy's episodes. All intervals are 95% \
    intervals. For several seeds they are Student's t intervals over the seeds, on the episodes \
    played; for a single policy they are t intervals over episodes, widened for skewness.";
const DIFFERENCES: &str = "Differences are paired by episode, and between learners with the same \
    seeds also by seed. Their intervals treat seeds and episodes as crossed random effects, with \
    Satterthwaite-type degrees of freedom. A difference counts as established if its interval \
    excludes zero, with no correction for multiple comparisons.";

/// A file or a plugin that some policies played with.
pub struct Input<'a> {
    pub name: &'a str,
    pub sha256: &'a str,
    /// Each a whole table, or one of its rows.
    pub users: Vec<String>,
}

/// The seeds, budgets, episodes, tuning and intervals, in sentences.
pub fn paragraph(report: &Report) -> String {
    let mut sentences = Vec::new();
    for ranking in &report.rankings {
        let (keys, scope) = (ranking.keys.join(", "), ranking::scope(ranking, usize::MAX));
        sentences.push(format!("On {}, a sweep over {keys} ranked {scope}.", ranking.env));
    }
    sentences.extend(report.comparisons.iter().flat_map(protocol));
    sentences.push(INTERVALS.to_owned());
    if report.comparisons.iter().any(|comparison| !comparison.pairs.is_empty()) {
        sentences.push(DIFFERENCES.to_owned());
    }
    let mut versions = Vec::new();
    extend_distinct(
        &mut versions,
        report.results.origins.iter().map(|origin| origin.version.as_str()),
    );
    if !versions.is_empty() {
        sentences.push(format!("The results were computed with rlg {}.", versions.join(" and ")));
    }
    sentences.join(" ")
}

fn protocol(comparison: &Comparison) -> Vec<String> {
    let episodes = count(comparison.episodes, &comparison.episode_noun());
    let same = if comparison.rows.len() > 1 && !comparison.has_groups() { "the same " } else { "" };
    let mut sentences =
        vec![format!("On {}, each policy played {same}{episodes}.", comparison.title())];
    let mut budgets = Vec::new();
    extend_distinct(&mut budgets, comparison.learners().filter_map(budget));
    for shared in budgets {
        let learners =
            comparison.learners().filter(|learner| budget(learner).as_ref() == Some(&shared));
        sentences.push(format!("We trained {} {shared}.", names(learners)));
    }
    for row in &comparison.rows {
        let name = &row.label;
        sentences.extend(row.tuning().map(|tuning| format!("The baseline {name} was {tuning}.")));
    }
    let is_fixed = |c: &&PolicyRow| {
        c.candidate.tuning.is_none() && c.candidate.variant.is_none() && !c.is_random()
    };
    let fixed = names(comparison.rows.iter().filter(is_fixed));
    if !fixed.is_empty() {
        sentences.push(format!("The settings of {fixed} were not tuned in this study."));
    }
    sentences
}

/// Such as `a, b and c`.
fn names<'a, 'b: 'a>(rows: impl Iterator<Item = &'a PolicyRow<'b>>) -> String {
    match &rows.map(|row| row.label.as_str()).collect::<Vec<_>>()[..] {
        [others @ .., last] if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        all => all.concat(),
    }
}

fn trainings<'a>(learner: &PolicyRow<'a>) -> impl Iterator<Item = &'a Training> {
    learner.candidate.trials.iter().filter_map(|trial| trial.training.as_ref())
}

fn budget(learner: &PolicyRow) -> Option<String> {
    let steps = || trainings(learner).map(|training| training.steps);
    let [least, most] =
        [steps().min()?, steps().max()?].map(|steps| Digits::Fixed(0).show(steps as f64));
    let steps = if least == most { most } else { format!("{least} to {most}") };
    let seeds: Vec<String> = trainings(learner).map(|training| training.seed.to_string()).collect();
    let is_chosen = trainings(learner).any(|training| training.policy_step != training.steps);
    let kept = if is_chosen {
        "the policy that did best on validation episodes"
    } else {
        "the final policy"
    };
    let number = count(seeds.len(), "seed");
    Some(format!(
        "with {number} ({}) for {steps} decisions a run, and took {kept}",
        seeds.join(", ")
    ))
}

/// Every file and plugin, once for each of its contents.
pub fn inputs<'a>(comparisons: &[Comparison<'a>]) -> Vec<Input<'a>> {
    let mut files = Vec::new();
    let rows = comparisons.iter().flat_map(|comparison| &comparison.rows);
    extend_distinct(&mut files, rows.flat_map(|row| &row.candidate.inputs));
    let input = |(name, sha256): (&'a String, &'a String)| {
        let users = comparisons.iter().flat_map(|comparison| {
            let (all, title) = (&comparison.rows, comparison.title());
            let readers = all.iter().filter(|c| c.candidate.inputs.get(name) == Some(sha256));
            let rows: Vec<_> =
                readers.map(|reader| format!("{} on {title}", reader.name)).collect();
            if rows.len() == all.len() { vec![title] } else { rows }
        });
        Input { name, sha256, users: users.collect() }
    };
    files.into_iter().map(input).collect()
}

pub fn inputs_table(comparisons: &[Comparison]) -> Option<Table> {
    let row =
        |input: &Input| [input.name, input.sha256, &input.users.join("; ")].map(Cell::text).into();
    let rows: Vec<_> = inputs(comparisons).iter().map(row).collect();
    (!rows.is_empty())
        .then(|| Table::new(["file or plugin", "SHA-256", "used by"].map(Cell::text), rows))
}

/// Where each learner's policies came from.
pub fn runs_table(comparisons: &[Comparison]) -> Option<Table> {
    let whole = |value: u64| Cell::figure(Digits::Fixed(0).show(value as f64));
    let mut rows = Vec::new();
    for comparison in comparisons {
        for learner in comparison.learners() {
            rows.extend(trainings(learner).map(|training| {
                let hash = &training.weights_sha256;
                vec![
                    Cell::text(comparison.title()),
                    Cell { hint: training.source.clone(), ..tables::name(learner) },
                    Cell::figure(training.seed.to_string()),
                    whole(training.steps),
                    Cell::number(training.seconds.unwrap_or(f64::NAN), None, Digits::Fixed(1)),
                    whole(training.policy_step),
                    Cell { hint: hash.clone(), ..Cell::figure(format!("{hash:.16}")) },
                ]
            }));
        }
    }
    let figures = ["seed", "steps", "wall seconds", "policy from step", "SHA-256 of the weights"];
    let header = ["env", "policy"].map(Cell::text).into_iter().chain(figures.map(Cell::figure));
    (!rows.is_empty()).then(|| Table::new(header, rows))
}

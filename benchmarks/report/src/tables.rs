//! The tables of one comparison.

use rlgrid_core::{Better, Metric};
use rlgrid_study::stats::Difference;

use crate::caveats::verdict;
use crate::comparison::{Comparison, Pair, PolicyRow, sign};
use crate::part::{Captioned, Part};
use crate::table::{Cell, Table};
use crate::text::Digits;

/// How many differences suit a terminal or a figure.
const MAX_PAIRS: usize = 12;
/// How many learners a table compares each with each.
const MAX_LEARNERS: usize = 6;

/// How much to show.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    /// The headline metrics, and as many rows as suit a terminal.
    Brief,
    /// The same with every metric.
    EveryMetric,
    /// The headline metrics, with every row.
    Full,
}

pub fn part(comparison: &Comparison, extent: Extent) -> Part {
    let table = match extent {
        Extent::EveryMetric => every_metric(comparison),
        _ => by_policy(comparison, &comparison.headline().collect::<Vec<_>>()),
    };
    let key = match table.has(|cell| !cell.spread.is_empty()) {
        true => format!("± gives the 95% interval {}.", comparison.interval_scope()),
        false => String::new(),
    };
    let results = Captioned { name: "results", caption: comparison.scope(), table, key };
    let tables = [results].into_iter().chain(differences(comparison, extent)).collect();
    Part::new(comparison.title(), tables, comparison.caveats())
}

pub fn every_metric(comparison: &Comparison) -> Table {
    by_policy(comparison, &comparison.metrics.iter().collect::<Vec<_>>()).transposed("metric")
}

pub fn name(row: &PolicyRow) -> Cell {
    let hint = row.candidate.description.clone();
    Cell { style: Some(row.style), hint, ..Cell::text(row.marked_label()) }
}

/// The digits that suit a metric's values, and show its widest interval.
pub fn digits(comparison: &Comparison, metric: &Metric) -> Digits {
    let rows = || comparison.rows.iter();
    let widest =
        rows().filter_map(|c| comparison.interval(c, metric)).map(margin).fold(0.0, f64::max);
    Digits::fitting(rows().map(|c| c.estimate(&metric.name).value())).resolving(widest)
}

fn margin([low, high]: [f64; 2]) -> f64 {
    (high - low) / 2.0
}

fn by_policy(comparison: &Comparison, metrics: &[&Metric]) -> Table {
    let rows = &comparison.rows;
    let cautions: Vec<usize> = rows.iter().map(|c| c.cautions().count()).collect();
    let mut cells: Vec<Vec<Cell>> = rows.iter().map(|c| vec![name(c)]).collect();
    for metric in metrics {
        let digits = digits(comparison, metric);
        let shown = |at: usize| digits.show(rows[at].estimate(&metric.name).value());
        let merit = |at: usize| Some(sign(metric) * rows[at].estimate(&metric.name).mean?);
        for (at, (cells, row)) in cells.iter_mut().zip(rows).enumerate() {
            let group = || (0..rows.len()).filter(|&other| rows[other].group == row.group);
            // A policy that is flagged, say for leaving work undone, wins nothing by it. Flags are
            // counted, so that one which all share hides no other.
            let fewest = group().map(|other| cautions[other]).min();
            let is_eligible =
                |other: usize| Some(cautions[other]) == fewest && merit(other).is_some();
            // What looks equal is marked alike, and where all are equal none is best.
            let wins = |other: usize| merit(at) > merit(other) || shown(at) == shown(other);
            let best = (metric.better != Better::Neither && comparison.compares(metric))
                && (is_eligible(at) && group().filter(|&other| is_eligible(other)).all(wins))
                && group().any(|other| shown(other) != shown(at));
            let estimate = row.estimate(&metric.name);
            let limit = row.limit(metric).map(|limit| limit.describe(row.seeds()));
            let number = Cell::number(estimate.value(), comparison.interval(row, metric), digits);
            cells.push(Cell { best, aside: limit.unwrap_or_default(), ..number });
        }
    }
    let header = [Cell::text("policy")].into_iter().chain(metrics.iter().map(|m| Cell::heading(m)));
    let kind = |at: usize| (rows[at].group, rows[at].candidate.baseline);
    let dividers = (1..rows.len()).filter(|&at| kind(at) != kind(at - 1)).collect();
    Table { dividers, ..Table::new(header, cells) }
}

/// Two learners once, as the later minus the earlier, and `random` only for want of another rival.
/// Where learners are many, the first stands for them all.
fn shown_pairs<'a>(comparison: &'a Comparison<'a>) -> Vec<&'a Pair<'a>> {
    let first = comparison.rows.iter().position(|row| !row.candidate.baseline);
    let are_few = comparison.learners().count() <= MAX_LEARNERS;
    let is_shown = |pair: &&Pair| {
        let against = &comparison.rows[pair.against];
        let is_rival =
            |c: &PolicyRow| c.group == against.group && c.candidate.baseline && !c.is_random();
        match against.candidate.baseline {
            true => !against.is_random() || !comparison.rows.iter().any(is_rival),
            false => pair.against < pair.policy && (are_few || Some(pair.against) == first),
        }
    };
    comparison.pairs.iter().filter(is_shown).collect()
}

/// The same; but if they are many, only against the learners and the best baseline.
pub fn brief_pairs<'a>(comparison: &'a Comparison<'a>) -> Vec<&'a Pair<'a>> {
    let mut pairs = shown_pairs(comparison);
    if pairs.len() > MAX_PAIRS && comparison.learners().count() > 1 {
        let (rows, rivals) = (&comparison.rows, comparison.rivals());
        let best_of = |group| rivals.iter().copied().find(|&at| rows[at].group == group);
        pairs.retain(|&&Pair { against, .. }| {
            let PolicyRow { candidate, group, .. } = rows[against];
            !candidate.baseline || best_of(group).is_none_or(|best| best == against)
        });
    }
    pairs
}

/// The headline metrics in which those pairs differ for better or worse.
pub fn differenced<'a>(comparison: &'a Comparison, pairs: &[&Pair]) -> Vec<&'a Metric> {
    let is_known =
        |metric: &&Metric| pairs.iter().any(|p| p.differences.contains_key(metric.name.as_str()));
    comparison
        .headline()
        .filter(|metric| metric.better != Better::Neither)
        .filter(is_known)
        .collect()
}

pub fn pair_label(comparison: &Comparison, pair: &Pair) -> String {
    [pair.policy, pair.against].map(|at| comparison.rows[at].marked_label()).join(" − ")
}

/// The cells of one metric's differences, each with the digits to show it and its interval.
pub fn difference_cells(comparison: &Comparison, pairs: &[&Pair], metric: &Metric) -> Vec<Cell> {
    let all = || pairs.iter().map(|pair| pair.differences.get(metric.name.as_str()).copied());
    let digits = digits(comparison, metric);
    let cell = |difference: Difference| {
        let value = difference.mean.unwrap_or(f64::NAN);
        let digits = digits.resolving(difference.ci.map_or(0.0, margin));
        let digits = if difference.is_established() { digits.resolving(value) } else { digits };
        let mut cell = Cell::number(value, difference.ci, digits);
        if value > 0.0 && cell.text != digits.show(0.0) {
            cell.text.insert(0, '+');
        }
        Cell { mark: verdict(difference, metric).1, ..cell }
    };
    all().map(|difference| difference.map_or(Cell::figure("n/a"), cell)).collect()
}

fn differences(comparison: &Comparison, extent: Extent) -> Option<Captioned> {
    let all = shown_pairs(comparison);
    let pairs = if extent == Extent::Full { all.clone() } else { brief_pairs(comparison) };
    let is_cut = pairs.len() < all.len();
    let metrics = differenced(comparison, &pairs);
    let mut rows: Vec<_> =
        pairs.iter().map(|pair| vec![Cell::text(pair_label(comparison, pair))]).collect();
    for metric in &metrics {
        let cells = difference_cells(comparison, &pairs, metric);
        rows.iter_mut().zip(cells).for_each(|(row, cell)| row.push(cell));
    }
    let over = match (comparison.has_seeds(), comparison.episodes > 1) {
        (true, true) => "seeds and episodes",
        (true, false) => "seeds",
        (false, _) => "episodes",
    };
    let rest = if is_cut { " The report has the other baselines." } else { "" };
    let header =
        [Cell::text("difference")].into_iter().chain(metrics.iter().map(|m| Cell::heading(m)));
    let dividers =
        (1..pairs.len()).filter(|&at| pairs[at].policy != pairs[at - 1].policy).collect();
    (!metrics.is_empty()).then(|| Captioned {
        name: "differences",
        caption: format!("paired differences on {}", comparison.scope()),
        table: Table { dividers, ..Table::new(header, rows) },
        key: format!(
            "By the paired 95% interval over {over}: ✓ better, ✗ worse, ? not established.{rest}"
        ),
    })
}

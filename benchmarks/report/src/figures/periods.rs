//! One episode month by month, or in whatever periods its env reports.

use rlgrid_chart::{Chart, Mark};
use rlgrid_core::Period;
use rlgrid_core::plot::{Panel, Plot, Series};
use rlgrid_study::results::extend_distinct;

use super::behaviour::{example_caption, with_examples};
use super::{Figure, View, declared_axes, series_label};
use crate::comparison::{Comparison, PolicyRow};
use crate::table::{Cell, Table};
use crate::text::Digits;

const SEEN: &str = "seen in training";

/// The periods of one kind in the episode that the plots show.
fn of<'a>(row: &PolicyRow<'a>, kind: &str) -> Vec<&'a Period> {
    let periods = row.candidate.example_record().into_iter().flat_map(|record| &record.periods);
    periods.filter(|period| period.kind == kind).collect()
}

/// The kinds into which the episode is really divided, in the env's order.
pub fn kinds<'a>(row: &PolicyRow<'a>) -> Vec<&'a str> {
    let periods = row.candidate.example_record().into_iter().flat_map(|record| &record.periods);
    let mut kinds = Vec::new();
    extend_distinct(&mut kinds, periods.map(|period| period.kind.as_str()));
    kinds.retain(|kind| of(row, kind).len() > 1);
    kinds
}

/// The headline metrics that the periods have, with a row for each period.
pub fn table(comparison: &Comparison, row: &PolicyRow, kind: &str) -> Table {
    let periods = of(row, kind);
    let name = |period: &&Period| {
        let aside = if period.seen_in_training { "seen" } else { "" }.to_owned();
        vec![Cell { aside, ..Cell::text(&period.label) }]
    };
    let (mut header, mut rows) =
        (vec![Cell::text(kind)], periods.iter().map(name).collect::<Vec<_>>());
    for metric in comparison.headline() {
        let values = || periods.iter().map(|period| period.value(&metric.name));
        if values().any(f64::is_finite) {
            let digits = Digits::fitting(values());
            header.push(Cell::heading(metric));
            rows.iter_mut()
                .zip(values())
                .for_each(|(row, v)| row.push(Cell::number(v, None, digits)));
        }
    }
    Table::new(header, rows)
}

/// What `seen` means in the [`table`], if it is there.
pub fn key(row: &PolicyRow, kind: &str) -> Option<String> {
    let any = of(row, kind).iter().any(|period| period.seen_in_training);
    any.then(|| "seen: some of its data is also used in training or validation".to_owned())
}

pub fn figure(
    comparison: &Comparison,
    plot: &Plot,
    kind: &str,
    panels: &[Panel],
) -> Option<Figure> {
    let divided = with_examples(comparison).filter(|row| of(row, kind).len() > 1);
    let charts = divided.map(|row| {
        let periods = of(row, kind);
        let line = |(style, series): (usize, &Series)| {
            let mut sum = 0.0;
            let points = periods.iter().enumerate().map(|(at, period)| {
                let value = period.value(&series.source);
                sum += if value.is_finite() { value } else { 0.0 };
                [at as f64, if series.cumulative { sum } else { value }]
            });
            let points: Vec<_> = points.collect();
            let label = &if series.label.is_empty() {
                series_label(comparison, &series.source)
            } else {
                series.label.clone()
            };
            [Mark::points(label, points.clone()), Mark::line(label, points)].map(|m| m.style(style))
        };
        let seen = periods.iter().enumerate().filter(|(_, period)| period.seen_in_training);
        let seen: Vec<_> = seen.map(|(at, _)| [at as f64 - 0.5, at as f64 + 0.5]).collect();
        let axes = panels.iter().enumerate().map(|(at, panel)| {
            declared_axes(kind, panel)
                .x_names(periods.iter().map(|period| period.label.clone()).collect())
                .marks(seen.iter().map(|&span| Mark::span(if at == 0 { SEEN } else { "" }, span)))
                .marks(panel.series.iter().enumerate().flat_map(line))
        });
        let chart = Chart::new(format!("{}: {}", plot.title, row.label))
            .header([row.label.clone()])
            .panels(axes);
        (row.label.clone(), View::Chart(chart))
    });
    Figure::new(&plot.name, &plot.title, &example_caption(comparison), charts.collect())
}

//! The web page: one file, with no scripts and nothing to fetch.

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use rlgrid_harness::internal::table_to_toml;
use rlgrid_study::results::extend_distinct;

use crate::across::Across;
use crate::caveats::MAX_FAILURES;
use crate::comparison::{Comparison, PolicyRow};
use crate::figures::{Figure, Figures, Set, View, periods};
use crate::part::Part;
use crate::tables::{self, Extent};
use crate::text::count;
use crate::{Report, methods, ranking};

/// The other tables have every trial.
const MAX_TRIALS: usize = 50;
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

pub fn write(report: &Report, figures: &Figures) -> String {
    let (sections, title) = (sections(report, figures), title(report));
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                title { (title) " · rlg" }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                nav { div {
                    b { "rlg" }
                    @for (at, (heading, _)) in sections.iter().enumerate() { a href={ "#part-" (at) } { (heading) } }
                } }
                main {
                    h1 { (title) }
                    @for (at, (heading, contents)) in sections.iter().enumerate() {
                        h2 id={ "part-" (at) } { (heading) }
                        (contents)
                    }
                }
            }
        }
    };
    page.0 + "\n"
}

fn title(report: &Report) -> String {
    let (mut envs, mut learners) = (Vec::new(), Vec::new());
    extend_distinct(&mut envs, report.comparisons.iter().map(|comparison| comparison.env));
    let all = report.comparisons.iter().flat_map(Comparison::learners);
    extend_distinct(&mut learners, all.map(|learner| learner.candidate.policy.as_str()));
    let envs = if envs.len() > 3 { count(envs.len(), "env") } else { envs.join(", ") };
    if learners.is_empty() { envs } else { format!("{} on {envs}", learners.join(", ")) }
}

/// Each section's heading and contents. With only one env, its figures have sections of their own.
fn sections(report: &Report, figures: &Figures) -> Vec<(String, Markup)> {
    let (mut sections, mut tabs) = (Vec::new(), Tabs(0));
    if let Some((front, set)) = report.front.as_ref().zip(figures.front.as_ref()) {
        sections.push(("Trade-off".to_owned(), html! { (tabs.set(set)) (part(&front.part())) }));
    }
    for (sweep, set) in report.rankings.iter().zip(&figures.sweeps) {
        let heading = if sweep.policy.is_empty() {
            "Trials".to_owned()
        } else {
            format!("Trials of {}", sweep.policy)
        };
        sections
            .push((heading, html! { (part(&ranking::part(sweep, MAX_TRIALS))) (tabs.set(set)) }));
    }
    sections.extend(
        figures.shifts.iter().map(|set| (format!("Shifts of {}", set.subject), tabs.set(set))),
    );
    for (comparison, set) in report.comparisons.iter().zip(&figures.comparisons) {
        if report.comparisons.len() == 1 {
            sections.push(("Results".to_owned(), results(comparison)));
            sections.extend(
                set.gallery.iter().map(|(heading, all)| (heading.to_string(), tabs.figures(all))),
            );
        } else {
            sections.push((comparison.title(), html! { (results(comparison)) (tabs.set(set)) }));
        }
    }
    if let Some((across, set)) = Across::new(&report.comparisons).zip(figures.across.as_ref()) {
        sections.push(("All envs".to_owned(), html! { (part(&across.part())) (tabs.set(set)) }));
    }
    sections.push(("How this was made".to_owned(), provenance(report)));
    sections
}

fn part(part: &Part) -> Markup {
    html! {
        @for captioned in &part.tables {
            (captioned.table.html())
            p.caption { (part.title) ": " (captioned.caption) ". " (captioned.printed_key()) }
        }
        @for caveat in &part.caveats { p.warning { (caveat) } }
    }
}

fn folded(summary: &str, contents: Markup) -> Markup {
    html! { details { summary { (summary) } (contents) } }
}

fn results(comparison: &Comparison) -> Markup {
    let has_learners = comparison.learners().next().is_some();
    html! {
        @for note in comparison.notes() { p.note { (note) } }
        (part(&tables::part(comparison, Extent::Full)))
        @if comparison.headline().count() < comparison.metrics.len() {
            (folded(&format!("All {} metrics", comparison.metrics.len()), tables::every_metric(comparison).html()))
        }
        @for row in comparison.serious().filter(|c| c.candidate.baseline != has_learners) {
            @for kind in periods::kinds(row) {
                (folded(&format!("{}, {kind} by {kind}", row.label), html! {
                    (periods::table(comparison, row, kind).html())
                    @if let Some(key) = periods::key(row, kind) { p.caption { (key) } }
                }))
            }
        }
    }
}

/// Counts the figures, since each one's tabs need a name of their own.
struct Tabs(usize);

impl Tabs {
    fn set(&mut self, set: &Set) -> Markup {
        html! {
            @for (heading, figures) in &set.gallery {
                @if !heading.is_empty() { h3 { (heading) } }
                (self.figures(figures))
            }
        }
    }

    fn figures(&mut self, figures: &[Figure]) -> Markup {
        html! { div.figures { @for figure in figures { (self.figure(figure)) } } }
    }

    fn figure(&mut self, figure: &Figure) -> Markup {
        self.0 += 1;
        let group = format!("figure-{}", self.0);
        html! {
            figure.wide[!figure.is_narrow()] {
                h4 { (figure.title) }
                div.tabs {
                    @for (at, (label, view)) in figure.views.iter().enumerate() {
                        // Radio buttons make tabs without a script.
                        @if !label.is_empty() {
                            input type="radio" name=(group) id={ (group) "-" (at) } checked[at == 0];
                            label for={ (group) "-" (at) } { (label) }
                        }
                        div {
                            @match view {
                                View::Chart(chart) => { (PreEscaped(chart.svg())) }
                                // As an image, an env's SVG can run no script and restyle nothing.
                                View::Picture(svg) => {
                                    img alt=(figure.title) src={ "data:image/svg+xml;base64," (BASE64_STANDARD.encode(svg)) };
                                }
                            }
                        }
                    }
                }
                @if !figure.caption.is_empty() { figcaption { (figure.caption) } }
            }
        }
    }
}

fn provenance(report: &Report) -> Markup {
    let failures = &report.results.failures;
    let alike = |a: &PolicyRow, b: &PolicyRow| a.candidate.config == b.candidate.config;
    html! {
        p { (methods::paragraph(report)) }
        @for origin in &report.results.origins { pre { (origin.command) } }
        @if let Some(inputs) = methods::inputs_table(&report.comparisons) { (inputs.html()) }
        @if let Some(runs) = methods::runs_table(&report.comparisons) { (runs.html()) }
        @if failures.len() > MAX_FAILURES {
            (folded("Every run that is left out", html! {
                @for failure in failures { p.warning { (failure.run) ": " (failure.error) } }
            }))
        }
        @for comparison in &report.comparisons {
            @for sharers in comparison.rows.chunk_by(alike) { (configuration(comparison, sharers)) }
        }
    }
}

fn configuration(comparison: &Comparison, sharers: &[PolicyRow]) -> Markup {
    let labels: Vec<_> = sharers.iter().map(|sharer| sharer.label.as_str()).collect();
    let config = &sharers[0].candidate.config;
    let text = table_to_toml(config.clone()).unwrap_or_else(|_| format!("{config:#}"));
    let summary = format!("Configuration of {} on {}", labels.join(", "), comparison.title());
    folded(&summary, html! { pre { (text) } })
}

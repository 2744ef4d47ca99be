//! The web page: one file, with no scripts and nothing to fetch.

use base64::prelude::{BASE64_STANDARD, Engine};
use rlgrid_core::Result;
use rlgrid_harness::internal::table_to_toml;

use crate::across::Across;
use crate::comparison::{Comparison, Contender};
use crate::exhibit::{Exhibit, View};
use crate::figures::Gallery;
use crate::text::{count, markup};
use crate::{Report, periods, tables};
use rlgrid_study::ranking::Ranking;
use rlgrid_study::results::extend_distinct;
use rlgrid_study::stats::SEEDS_TO_CLAIM;

/// The other tables have every trial.
const MOST_TRIALS: usize = 50;
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

pub fn write(
    report: &Report,
    effects: &[Option<Exhibit>],
    galleries: &[Gallery],
    across: Option<&Across>,
    overall: &[Exhibit],
) -> Result<String> {
    let mut page = Page::default();
    for failure in &report.results.failures {
        page.text(
            "p class=\"failure\"",
            &format!("{} failed and is left out: {}", failure.run, failure.error),
        );
    }
    for (ranking, effects) in report.results.rankings.iter().zip(effects) {
        page.ranking(ranking, effects.as_slice())?;
    }
    for (comparison, gallery) in report.comparisons.iter().zip(galleries) {
        page.env(comparison, gallery, report.comparisons.len() == 1)?;
    }
    if let Some(across) = across {
        page.heading("h2", "Aggregate statistics", true);
        page.html += &across.table().html();
        page.text("p class=\"caption\"", &across.caption());
        page.exhibits(overall)?;
    }
    page.provenance(report);

    let (mut envs, mut learners) = (Vec::new(), Vec::new());
    extend_distinct(&mut envs, report.comparisons.iter().map(|comparison| comparison.env));
    let all = report.comparisons.iter().flat_map(Comparison::learners);
    extend_distinct(&mut learners, all.map(|learner| learner.entrant.policy.as_str()));
    let envs = if envs.len() > 3 { count(envs.len(), "env") } else { envs.join(", ") };
    let title = markup(&if learners.is_empty() {
        envs
    } else {
        format!("{} on {envs}", learners.join(", "))
    });
    let Page { html, links, .. } = page;
    Ok(format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n\
         <title>{title} · rlg</title>\n<style>\n{}</style>\n</head>\n<body>\n\
         <nav><div><b>rlg</b>{links}</div></nav>\n<main>\n<h1>{title}</h1>\n{html}</main>\n</body>\n</html>\n",
        include_str!("page.css"),
    ))
}

#[derive(Default)]
struct Page {
    html: String,
    links: String,
    ids: usize,
}

impl Page {
    /// An element around text, which is escaped. `tag` may have attributes after its name.
    fn text(&mut self, tag: &str, text: &str) {
        let name = tag.split(' ').next().unwrap_or(tag);
        self.html += &format!("<{tag}>{}</{name}>\n", markup(text));
    }

    fn id(&mut self) -> String {
        self.ids += 1;
        format!("part-{}", self.ids)
    }

    fn heading(&mut self, tag: &str, title: &str, linked: bool) {
        let id = self.id();
        self.text(&format!("{tag} id=\"{id}\""), title);
        if linked {
            self.links += &format!("<a href=\"#{id}\">{}</a>", markup(title));
        }
    }

    fn folded(&mut self, summary: &str, html: &str, open: bool) {
        let (open, summary) = (if open { " open" } else { "" }, markup(summary));
        self.html += &format!("<details{open}><summary>{summary}</summary>\n{html}</details>\n");
    }

    fn ranking(&mut self, ranking: &Ranking, effects: &[Exhibit]) -> Result<()> {
        self.heading("h2", "Trials", true);
        self.html += &crate::ranking::table(ranking, MOST_TRIALS).html();
        self.text(
            "p class=\"caption\"",
            &format!("{}: {}.", ranking.env, crate::ranking::scope(ranking, MOST_TRIALS)),
        );
        for caveat in crate::ranking::caveats(ranking, MOST_TRIALS) {
            self.text("p class=\"warning\"", &caveat);
        }
        self.exhibits(effects)
    }

    /// With only one env, its parts are the page's sections.
    fn env(&mut self, comparison: &Comparison, gallery: &Gallery, alone: bool) -> Result<()> {
        self.heading("h2", &if alone { "Results".to_owned() } else { comparison.title() }, true);
        for note in comparison.notes() {
            self.text("p class=\"note\"", note);
        }
        self.html += &tables::headline(comparison).html();
        self.text("p class=\"caption\"", &tables::caption(comparison));
        for warning in comparison.env_warnings().into_iter().chain(comparison.caveats()) {
            self.text("p class=\"warning\"", &warning);
        }
        if comparison.headline().count() < comparison.metrics.len() {
            let title = format!("All {} metrics", comparison.metrics.len());
            self.folded(&title, &tables::every_metric(comparison).html(), false);
        }
        if let Some(table) = tables::improvements(comparison) {
            let caption = format!(
                "<p class=\"caption\">The chance that a run of the first policy does better than \
                 the second, with its 95% interval. Bold marks a gain: the interval excludes 0.5, \
                 with at least {SEEDS_TO_CLAIM} seeds.</p>\n"
            );
            self.folded("Probability of improvement", &(table.html() + &caption), false);
        }
        let has_learners = comparison.learners().next().is_some();
        for contender in comparison.serious().filter(|c| c.entrant.baseline != has_learners) {
            for kind in periods::kinds(contender) {
                let key = periods::key(contender, kind)
                    .map(|key| format!("<p class=\"caption\">{key}</p>\n"));
                let html =
                    periods::table(comparison, contender, kind).html() + &key.unwrap_or_default();
                self.folded(&format!("{}, {kind} by {kind}", contender.label), &html, false);
            }
        }
        for (title, exhibits) in gallery {
            self.heading(if alone { "h2" } else { "h3" }, title, alone);
            self.exhibits(exhibits)?;
        }
        Ok(())
    }

    fn exhibits(&mut self, exhibits: &[Exhibit]) -> Result<()> {
        self.html += "<div class=\"figures\">\n";
        for exhibit in exhibits {
            self.html += if exhibit.is_narrow() { "<figure>" } else { "<figure class=\"wide\">" };
            self.text("h4", &exhibit.title);
            // Radio buttons make tabs without a script.
            let group = self.id();
            self.html += "<div class=\"tabs\">";
            for (at, (label, view)) in exhibit.views.iter().enumerate() {
                if !label.is_empty() {
                    let checked = if at == 0 { " checked" } else { "" };
                    self.html += &format!(
                        "<input type=\"radio\" name=\"{group}\" id=\"{group}-{at}\"{checked}>"
                    );
                    self.text(&format!("label for=\"{group}-{at}\""), label);
                }
                let drawing = match view {
                    View::Chart(chart) => chart.untitled_svg()?,
                    // As an image, an env's SVG can run no script and restyle nothing.
                    View::Picture(svg) => format!(
                        "<img alt=\"{}\" src=\"data:image/svg+xml;base64,{}\">",
                        markup(&exhibit.title),
                        BASE64_STANDARD.encode(svg)
                    ),
                };
                self.html += &format!("<div>{drawing}</div>\n");
            }
            self.html += "</div>";
            if !exhibit.caption.is_empty() {
                self.text("figcaption", &exhibit.caption);
            }
            self.html += "</figure>\n";
        }
        self.html += "</div>\n";
        Ok(())
    }

    fn provenance(&mut self, report: &Report) {
        self.heading("h2", "How this was made", true);
        for origin in &report.results.origins {
            self.text("p", &format!("With rlg {}:", origin.version));
            self.text("pre", &origin.command);
        }
        if let Some(runs) = tables::runs(&report.comparisons) {
            self.html += &runs.html();
        }
        for comparison in &report.comparisons {
            let alike = |a: &Contender, b: &Contender| a.entrant.config == b.entrant.config;
            for sharers in comparison.contenders.chunk_by(alike) {
                let labels: Vec<_> = sharers.iter().map(|sharer| sharer.label.as_str()).collect();
                let title =
                    format!("Configuration of {} on {}", labels.join(", "), comparison.title());
                let config = &sharers[0].entrant.config;
                let config = markup(
                    &table_to_toml(config.clone()).unwrap_or_else(|_| format!("{config:#}")),
                );
                self.folded(&title, &format!("<pre>{config}</pre>\n"), false);
            }
        }
    }
}

//! Results as tables, figures and a web page.

mod across;
mod comparison;
mod csv;
mod exhibit;
mod figures;
mod learning;
mod page;
mod periods;
mod ranking;
mod status;
mod sweep;
mod table;
mod tables;
mod text;

use std::fs;
use std::path::Path;

use rayon::prelude::*;
use rlgrid_core::{Error, Result, Split};
use serde::Serialize;
use serde_json::{Map, Value, json};

use self::across::Across;
use crate::comparison::Comparison;
#[doc(hidden)]
pub use crate::exhibit::save_chart;
#[doc(hidden)]
pub use crate::status::status_text;
#[doc(hidden)]
pub use crate::table::Terminal;
use crate::text::{file_stem, latex, markdown, one_line};
use rlgrid_study::{Estimate, Results, files};

/// Everything that [`Report::save`] writes.
const OUTPUTS: [&str; 7] = [
    Results::FILE,
    Report::PAGE,
    "results.csv",
    "results.md",
    "results.tex",
    "episodes.csv",
    "plots",
];

/// One policy's line in a table.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Row {
    /// The env's name.
    pub env: String,
    /// The algorithm's or the baseline's name.
    pub policy: String,
    /// The same, with any settings that tell it from a namesake.
    pub label: String,
    /// Where the episodes came from.
    pub split: Split,
    /// How many episodes each seed played.
    pub episodes: usize,
    /// The seeds that it was trained with; none for a baseline.
    pub seeds: Vec<u64>,
    /// By name, in the env's order. It is an object in JSON.
    #[serde(serialize_with = "as_object")]
    pub metrics: Vec<(String, Estimate)>,
}

fn as_object<S: serde::Serializer>(
    metrics: &[(String, Estimate)],
    to: S,
) -> Result<S::Ok, S::Error> {
    to.collect_map(metrics.iter().map(|(name, estimate)| (name, estimate)))
}

/// The statistics of some [`Results`], ready to be shown.
pub struct Report<'a> {
    results: &'a Results,
    comparisons: Vec<Comparison<'a>>,
}

impl<'a> Report<'a> {
    /// The web page's name in a study's folder.
    #[doc(hidden)]
    pub const PAGE: &'static str = "report.html";

    /// Computes the statistics.
    pub fn new(results: &'a Results) -> Self {
        Self { results, comparisons: Comparison::all(results) }
    }

    /// A row for each env and policy, without those of reviews.
    pub fn rows(&self) -> Vec<Row> {
        self.rows_of(None)
    }

    fn rows_of(&self, review: Option<&str>) -> Vec<Row> {
        let rows = self.comparisons.iter().filter(|c| c.review == review).flat_map(|comparison| {
            comparison.contenders.iter().map(|contender| {
                let entrant = contender.entrant;
                let names = entrant.metrics.iter().map(|metric| &metric.name);
                Row {
                    env: entrant.env.clone(),
                    policy: entrant.policy.clone(),
                    label: contender.label.clone(),
                    split: comparison.split,
                    episodes: comparison.episodes,
                    seeds: entrant.trials.iter().filter_map(|trial| trial.seed()).collect(),
                    metrics: names.map(|name| (name.clone(), contender.estimate(name))).collect(),
                }
            })
        });
        rows.collect()
    }

    /// The keys `results` (the [rows](Self::rows)), `statistics`, `warnings`, `failures`, and
    /// `review` and a sweep's `ranking` if there is one.
    #[doc(hidden)]
    pub fn json(&self) -> Map<String, Value> {
        let warnings = self.comparisons.iter().flat_map(|comparison| {
            let all = comparison.env_warnings().into_iter().chain(comparison.caveats());
            all.map(|warning| format!("{}: {warning}", comparison.title()))
        });
        let statistics = Across::new(&self.comparisons).map(|across| across.json());
        let entries = [
            ("results", json!(self.rows())),
            ("statistics", json!(statistics)),
            ("warnings", warnings.collect()),
            ("failures", json!(self.results.failures)),
        ];
        let review = self.comparisons.iter().find_map(|comparison| comparison.review);
        let review = review
            .map(|title| ("review", json!({ "title": title, "results": self.rows_of(review) })));
        let ranking = self.results.rankings.first().map(|ranking| ("ranking", ranking.json()));
        entries
            .into_iter()
            .chain(review)
            .chain(ranking)
            .map(|(key, value)| (key.to_owned(), value))
            .collect()
    }

    /// For each env, a table of the headline metrics with a row for each policy.
    #[doc(hidden)]
    pub fn headline(&self, terminal: Terminal) -> String {
        let rankings = self.results.rankings.iter();
        let mut text: String =
            rankings.map(|ranking| crate::ranking::terminal(ranking, terminal) + "\n").collect();
        text += &self.for_terminal(terminal, false);
        if let Some(across) = Across::new(&self.comparisons).filter(|_| self.comparisons.len() > 1)
        {
            let title = terminal.bold("All envs");
            let table = across.table().terminal(terminal);
            let caption = terminal.dim(&one_line(&across.caption()));
            text += &format!("\n{title}\n\n{table}\n{caption}\n");
        }
        text
    }

    /// For each env, a table of every metric with a column for each policy.
    #[doc(hidden)]
    pub fn every_metric(&self, terminal: Terminal) -> String {
        self.for_terminal(terminal, true)
    }

    fn for_terminal(&self, terminal: Terminal, every_metric: bool) -> String {
        let section = |comparison: &Comparison| {
            let mut table = match every_metric {
                true => tables::every_metric(comparison),
                false => tables::headline(comparison),
            };
            // Side by side, intervals over episodes and over seeds would invite a false comparison.
            if comparison.has_seeds() && !every_metric {
                let rows = table.rows.iter_mut().zip(&comparison.contenders);
                for (row, _) in rows.filter(|(_, contender)| contender.seeds() == 1) {
                    row.iter_mut().for_each(|cell| cell.spread.clear());
                }
            }
            let key = table.key(if comparison.has_seeds() { "seeds" } else { "episodes" });
            let notes = key.into_iter().chain(comparison.caveats());
            terminal.section(&comparison.title(), &comparison.scope(), &table, notes)
        };
        self.comparisons.iter().map(section).collect::<Vec<_>>().join("\n")
    }

    /// Writes the results, the tables, the plots and the page. If the folder holds other results,
    /// they move to `earlier/1`, `earlier/2`, ... first.
    pub fn save(&self, folder: &Path) -> Result<()> {
        self.set_aside_earlier(folder)?;
        self.results.write(&folder.join(Results::FILE))?;
        files::write(&folder.join("results.csv"), csv::summary(&self.comparisons)?)?;
        files::write(&folder.join("episodes.csv"), csv::episodes(&self.comparisons)?)?;
        let across = Across::new(&self.comparisons);
        self.save_typeset(folder, across.as_ref())?;

        let galleries: Vec<_> = self.comparisons.iter().map(figures::gallery).collect();
        let effects: Vec<_> = self.results.rankings.iter().map(sweep::effects).collect();
        let overall = across.as_ref().map(Across::exhibits).unwrap_or_default();
        files::write(
            &folder.join(Self::PAGE),
            page::write(self, &effects, &galleries, across.as_ref(), &overall)?,
        )?;

        let by_env = self.comparisons.iter().zip(&galleries).flat_map(|(comparison, gallery)| {
            let exhibits = gallery.iter().flat_map(|(_, exhibits)| exhibits);
            exhibits.map(|exhibit| (file_stem(&comparison.title()), exhibit))
        });
        let mut views: Vec<(String, &exhibit::View)> = Vec::new();
        for (env, exhibit) in by_env.chain(
            overall
                .iter()
                .chain(effects.iter().flatten())
                .map(|exhibit| ("all".to_owned(), exhibit)),
        ) {
            for (stem, view) in exhibit.files() {
                let numbered =
                    |n| if n == 1 { format!("{env}-{stem}") } else { format!("{env}-{stem}-{n}") };
                let free =
                    |stem: &String| views.iter().all(|view| !view.0.eq_ignore_ascii_case(stem));
                views.extend((1..).map(numbered).find(free).map(|stem| (stem, view)));
            }
        }
        views.par_iter().try_for_each(|(stem, view)| view.save(&folder.join("plots"), stem))
    }

    fn save_typeset(&self, folder: &Path, across: Option<&Across>) -> Result<()> {
        let (mut plain, mut tex) =
            (String::new(), "% Needs \\usepackage{booktabs,graphicx}.\n".to_owned());
        let by_env = self.comparisons.iter().map(|comparison| {
            let caption = [tables::caption(comparison)].into_iter().chain(comparison.caveats());
            (
                comparison.title(),
                caption.collect::<Vec<_>>().join(" "),
                tables::headline(comparison),
            )
        });
        let rankings = self.results.rankings.iter();
        let by_env = rankings
            .map(|ranking| {
                (
                    ranking.env.clone(),
                    crate::ranking::scope(ranking, usize::MAX),
                    crate::ranking::table(ranking, usize::MAX),
                )
            })
            .chain(by_env);
        let overall = across.filter(|_| self.comparisons.len() > 1);
        for (title, caption, table) in
            by_env.chain(overall.map(|a| ("All envs".to_owned(), a.caption(), a.table())))
        {
            plain += &format!(
                "## {}\n\n{}\n{}\n\n",
                markdown(&title),
                table.markdown(),
                markdown(&caption)
            );
            tex += &format!(
                "\\begin{{table}}\n\\centering\n\\caption{{{}: {}}}\n\
                 \\resizebox{{\\ifdim\\width>\\linewidth\\linewidth\\else\\width\\fi}}{{!}}{{%\n{}}}\n\
                 \\end{{table}}\n",
                latex(&title),
                latex(&caption),
                table.latex().trim_end(),
            );
        }
        files::write(&folder.join("results.md"), plain.trim_end().to_owned() + "\n")?;
        files::write(&folder.join("results.tex"), tex)
    }

    fn set_aside_earlier(&self, folder: &Path) -> Result<()> {
        let earlier = Results::read(&folder.join(Results::FILE));
        let mut present = OUTPUTS.iter().filter(|name| folder.join(name).exists()).peekable();
        if present.peek().is_none()
            || earlier.is_ok_and(|earlier| earlier.agrees_with(self.results))
        {
            return Ok(());
        }
        let mut shelves = (1..).map(|number: u64| folder.join("earlier").join(number.to_string()));
        let shelf = shelves.find(|shelf| !shelf.exists()).unwrap_or_default();
        fs::create_dir_all(&shelf)
            .and_then(|()| {
                present.try_for_each(|name| fs::rename(folder.join(name), shelf.join(name)))
            })
            .map_err(|cause| Error::writing(&shelf, cause))?;
        tracing::info!("the earlier results are now in {}", shelf.display());
        Ok(())
    }
}

//! The statistics of a study, and their order in a report.

use rlgrid_core::Result;
use rlgrid_study::Results;
use rlgrid_study::ranking::Ranking;
use rlgrid_study::results::extend_distinct;

use crate::across::Across;
use crate::comparison::Comparison;
use crate::front::Front;
use crate::part::Part;
use crate::tables::{self, Extent};
use crate::{Selection, Terminal, ranking};

/// The statistics of some [`Results`], ready to be shown.
pub struct Report<'a> {
    pub(crate) results: &'a Results,
    pub(crate) comparisons: Vec<Comparison<'a>>,
    pub(crate) rankings: Vec<Ranking>,
    pub(crate) front: Option<Front>,
}

impl<'a> Report<'a> {
    /// The web page's name in a study's folder.
    #[doc(hidden)]
    pub const PAGE: &'static str = "report.html";

    /// Computes the statistics.
    pub fn new(results: &'a Results) -> Self {
        Self::unchecked(results, &Selection::default())
    }

    /// A report of what the user chose, which is refused if the results lack any of it.
    #[doc(hidden)]
    pub fn selecting(results: &'a Results, selection: &Selection) -> Result<Self> {
        selection.check(results)?;
        let mut report = Self::unchecked(results, selection);
        report.comparisons.iter().try_for_each(Comparison::check_names)?;
        if let Some(metrics) = &selection.front {
            report.front = Some(Front::new(results, metrics, selection)?);
        }
        Ok(report)
    }

    fn unchecked(results: &'a Results, selection: &Selection) -> Self {
        let shown = |ranking: &Ranking| Ranking {
            metrics: selection.metrics(ranking.metrics.clone()),
            ..ranking.clone()
        };
        let rankings = results.rankings.iter().map(shown).collect();
        Self { results, comparisons: Comparison::all(results, selection), rankings, front: None }
    }

    /// For each env, a table of the headline metrics with a row for each policy, and the differences.
    #[doc(hidden)]
    pub fn headline(&self, terminal: Terminal) -> String {
        self.for_terminal(terminal, Extent::Brief)
    }

    /// For each env, a table of every metric with a column for each policy, and the differences.
    #[doc(hidden)]
    pub fn every_metric(&self, terminal: Terminal) -> String {
        self.for_terminal(terminal, Extent::EveryMetric)
    }

    fn for_terminal(&self, terminal: Terminal, extent: Extent) -> String {
        let parts = self.parts(extent);
        parts.iter().map(|part| part.terminal(terminal)).collect::<Vec<_>>().join("\n")
    }

    /// Every table, in order.
    pub(crate) fn parts(&self, extent: Extent) -> Vec<Part> {
        let most = if extent == Extent::Full { usize::MAX } else { ranking::MAX_PRINTED };
        let rankings =
            self.rankings.iter().map(|r| self.inheriting(ranking::part(r, most), &r.env));
        let comparisons =
            self.comparisons.iter().map(|comparison| tables::part(comparison, extent));
        let front = self.front.iter().map(|front| self.inheriting(front.part(), &front.env));
        let across = Across::new(&self.comparisons).filter(Across::has_several_envs);
        rankings.chain(comparisons).chain(front).chain(across.map(|all| all.part())).collect()
    }

    /// What qualifies an env's results qualifies the tables of its sweeps too.
    fn inheriting(&self, mut part: Part, env: &str) -> Part {
        let comparisons = self.comparisons.iter().filter(|comparison| comparison.env == env);
        extend_distinct(&mut part.inherited, comparisons.flat_map(Comparison::caveats));
        part
    }
}

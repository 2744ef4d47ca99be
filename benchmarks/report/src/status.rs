//! Where a sweep stands, for a terminal.

use rlgrid_study::Failure;
use rlgrid_study::sweep::{Run, State, SweepStatus};

use crate::ranking;
use crate::table::{Cell, Table, Terminal};
use crate::text::{Digits, count, one_line};

const MAX_LISTED: usize = 20;

/// The counts, the runs that are under way or need attention, and the ranking so far.
pub fn status_text(status: &SweepStatus, terminal: Terminal) -> String {
    let counts = State::ALL.map(|state| (status.in_state(state).count(), state.name()));
    let counts = counts.iter().filter(|c| c.0 > 0).map(|(runs, state)| format!("{runs} {state}"));
    let mut text = format!(
        "{}: {}\n{}\n",
        terminal.bold(&status.sweep.folder().to_string_lossy()),
        status.sweep.size(),
        counts.collect::<Vec<_>>().join(", ")
    );
    let begun = |run: &&Run| run.state == State::Running || run.steps > 0;
    let mut listed: Vec<_> = status.runs.iter().filter(begun).collect();
    listed.retain(|run| run.state > State::Failed);
    listed.sort_by_key(|run| run.state);
    if !listed.is_empty() {
        let header = [Cell::text("run"), Cell::text("state")].into_iter();
        let header = header.chain(["steps", "done"].map(Cell::figure));
        let rows = listed.iter().take(MAX_LISTED).map(|run| row(run)).collect();
        text += &format!("\n{}", Table::new(header, rows).terminal(terminal));
    }
    let failures = status.failures();
    for (at, Failure { run, error, .. }) in failures.iter().take(MAX_LISTED).enumerate() {
        text += if at == 0 { "\n" } else { "" };
        text += &format!("{run} failed: {}\n", one_line(error));
    }
    let hidden = [listed.len(), failures.len()].map(|all| all.saturating_sub(MAX_LISTED));
    if hidden != [0, 0] {
        text += &format!("--json lists {}.\n", count(hidden[0] + hidden[1], "more run"));
    }
    let ranking = status.ranking();
    if !ranking.standings.is_empty() {
        text += &format!("\n{}", ranking::terminal(&ranking, terminal));
    }
    text
}

fn row(run: &Run) -> Vec<Cell> {
    let job = run.job.as_ref().map(|job| format!("job {job}")).unwrap_or_default();
    let percent = (100 * u128::from(run.steps) / u128::from(run.total_steps.max(1))).min(100);
    vec![
        Cell::text(run.id.label()),
        Cell { aside: job, ..Cell::text(run.state.name()) },
        Cell::number(run.steps as f64, None, Digits::Fixed(0)),
        Cell::figure(format!("{percent}%")),
    ]
}

//! The figures that show what screening did.

use std::path::Path;

use rlgrid_chart::{Axes, Chart, Mark};
use rlgrid_core::Result;
use rlgrid_grid::internal::{Candidate, Replay, Screener, Verdict};
use rlgrid_report::save_chart;
use rlgrid_study::thin::thin;

/// Draws all candidates' integrals, and the course of the first `shown` that were accepted.
pub(super) fn save(
    screener: &Screener,
    candidates: &[Candidate],
    shown: usize,
    folder: &Path,
) -> Result<()> {
    let (accepted, rejected): (Vec<_>, Vec<_>) =
        candidates.iter().partition(|c| c.verdict == Verdict::Accepted);
    let integrals = |c: &&Candidate| [c.record.uncontrolled().integral, c.record.ofo().integral];
    let recovery = Axes::new("violation with no control (pu·s)", "violation under OFO (pu·s)")
        .mark(Mark::points("accepted", accepted.iter().map(integrals)))
        .mark(Mark::points("rejected", rejected.iter().map(integrals)).faint())
        .log_x()
        .log_y();
    save_chart(
        &Chart::new("Violation integral of each candidate").panel(recovery).narrow(),
        folder,
        "recovery",
    )?;
    if shown == 0 {
        return Ok(());
    }

    let mut envelopes = Chart::new("Voltage envelopes").columns(2);
    let mut batches = Chart::new("Batch sizes under OFO").columns(2);
    for Candidate { record, .. } in accepted.into_iter().take(shown) {
        let [none, ofo] = screener.replay(record)?;
        let axes = |y_label| Axes::new("second", y_label).title(format!("seed {}", record.seed()));
        let voltages =
            axes("voltage (pu)").mark(envelope("no control", &none)).mark(envelope("OFO", &ofo));
        envelopes = envelopes.panel(voltages.guides(screener.voltage_limits()));
        let lines = ofo.batches.iter().map(|(model, sizes)| {
            Mark::line(
                model,
                thin(sizes.iter().zip(0u32..).map(|(&size, t)| [t.into(), size]).collect()),
            )
        });
        batches = batches.panel(axes("batch size under OFO").marks(lines).log_y());
    }
    save_chart(&envelopes, folder, "envelopes")?;
    save_chart(&batches, folder, "batches")
}

fn envelope(label: &str, replay: &Replay) -> Mark {
    let ranges = replay.lowest.iter().zip(&replay.highest).zip(0u32..);
    Mark::band(label, ranges.map(|((&lowest, &highest), t)| [t.into(), lowest, highest]))
}

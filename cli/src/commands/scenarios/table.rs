//! Scenarios as rows of text, CSV and JSON.

use rlgrid_grid::internal::{Candidate, Record};
use serde_json::{Value, json};

use crate::output;

/// How the text of [`csv`] begins.
pub(super) const CSV_START: &str = "seed,pv_scale,load_scale,";

/// One scenario's figures, by column.
pub(super) fn json(record: &Record) -> Value {
    let (none, ofo, [start, end]) = (record.uncontrolled(), record.ofo(), record.window());
    json!({
        "seed": record.seed(),
        "pv_scale": record.pv_scale(),
        "load_scale": record.load_scale(),
        "overlay_start": record.overlay_seconds().map(|[start, _]| start),
        "overlay_end": record.overlay_seconds().map(|[_, end]| end),
        "none_integral": none.integral,
        "ofo_integral": ofo.integral,
        "recovery": record.recovery(),
        "none_violation_seconds": none.violation_seconds,
        "ofo_violation_seconds": ofo.violation_seconds,
        "undervoltage_seconds": none.undervoltage_seconds,
        "overvoltage_seconds": none.overvoltage_seconds,
        "window_start": start,
        "window_end": end,
    })
}

/// Every cell is a number or a fixed word, so none needs quotes.
pub(super) fn csv(candidates: &[Candidate]) -> String {
    let mut text = String::new();
    for candidate in candidates {
        let Value::Object(figures) = json(&candidate.record) else { continue };
        if text.is_empty() {
            text.extend(figures.keys().map(|name| format!("{name},")));
            text += "supplement,verdict\n";
        }
        text.extend(
            figures.values().map(|v| if v.is_null() { ",".to_owned() } else { format!("{v},") }),
        );
        text += &format!("{},{}\n", candidate.supplement, candidate.verdict);
    }
    text
}

pub(super) fn text(records: &[Record]) -> String {
    let headings = [
        "seed",
        "PV",
        "load",
        "none (pu·s)",
        "OFO (pu·s)",
        "recovery",
        "under (s)",
        "over (s)",
        "window",
    ];
    let row = |record: &Record| {
        let (none, [start, end]) = (record.uncontrolled(), record.window());
        [
            record.seed().to_string(),
            format!("{:.2}", record.pv_scale()),
            format!("{:.2}", record.load_scale()),
            format!("{:11.3}", none.integral),
            format!("{:10.3}", record.ofo().integral),
            record.recovery().map_or("n/a".to_owned(), |share| format!("{:7.1}%", 100.0 * share)),
            format!("{:9}", none.undervoltage_seconds),
            format!("{:8}", none.overvoltage_seconds),
            format!("{start}-{end}"),
        ]
    };
    let rows = std::iter::once(headings.map(String::from)).chain(records.iter().map(row));
    output::section(&format!("{} scenarios", records.len()), rows)
}

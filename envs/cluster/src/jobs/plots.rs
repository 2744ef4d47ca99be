//! What reports draw.

use rlgrid_core::plot::{Figure, Plot};

use super::metrics::{HOUR_OF_DAY, JOB_SIZE, PRICE_BAND};
use crate::plots::panel;

pub(super) fn declare(currency: &str) -> Vec<Plot> {
    let by = |kind: &str, panels| Figure::Periods { kind: kind.to_owned(), panels };
    let load = || panel("share of cores busy", &[("utilisation", "load")]);
    let price = panel(&format!("price ({currency}/MWh)"), &[("mean_price", "price")]);
    let waits = vec![
        panel("wait (h)", &[("mean_wait_hours", "mean"), ("p95_wait_hours", "95th percentile")]),
        panel("longest wait (h)", &[("max_wait_hours", "longest")]),
        panel("jobs", &[("jobs_completed", "jobs")]),
    ];
    let front = Figure::Scatter { x: "mean_wait_hours".into(), y: "savings_vs_easy".into() };
    let training = vec![
        panel("bounded slowdown", &[("bounded_slowdown", "bounded slowdown")]),
        panel("share saved", &[("savings_vs_easy", "against easy")]),
        panel("mean wait (h)", &[("mean_wait_hours", "mean wait")]),
    ];
    vec![
        Plot::new(
            "daily-load",
            "Load and price over the day",
            by(HOUR_OF_DAY, vec![price, load()]),
        ),
        Plot::new("load-by-price", "Load against the price", by(PRICE_BAND, vec![load()])),
        Plot::new("waits-by-size", "Waits by job size", by(JOB_SIZE, waits)),
        Plot::new("trade-off", "Savings against waiting", front),
        Plot::new(
            "training",
            "Slowdown, savings and waits in training",
            Figure::Training(training),
        ),
    ]
}

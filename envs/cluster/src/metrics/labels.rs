//! What tables and figures call each metric.

use super::Name;

const LABELS: [(&str, &str); 29] = [
    ("savings", "share saved"),
    ("saved", "cost saved"),
    ("saved_per_year", "cost saved in a year"),
    ("lost_per_saved", "jobs lost for the saving"),
    ("monthly_savings", "mean monthly share saved"),
    ("work_vs_idle_off", "work done, over idle-off's"),
    ("completed_vs_idle_off", "jobs completed, over idle-off's"),
    ("work_kept_up", "share of the due work done"),
    ("jobs_kept_up", "share of the due jobs completed"),
    ("seen_in_training", "share of hours seen before"),
    ("jobs_submitted", "jobs submitted"),
    ("arrivals_per_hour", "arrivals"),
    ("arrivals_per_hour_sd", "spread of arrivals"),
    ("cost", "cost"),
    ("energy_mwh", "energy"),
    ("mean_price", "mean price paid"),
    ("cost_per_1000_jobs", "cost of 1,000 jobs"),
    ("completion_rate", "share completed"),
    ("unserved_core_hours", "unserved core-hours"),
    ("mean_wait_hours", "mean wait"),
    ("jobs_completed", "jobs completed"),
    ("jobs_lost", "jobs lost"),
    ("jobs_rejected", "jobs rejected"),
    ("jobs_pending", "jobs waiting at the end"),
    ("jobs_overdue", "jobs overdue at the end"),
    ("max_queue", "longest queue"),
    ("mean_max_queue", "mean longest queue"),
    ("core_occupancy", "share of cores busy"),
    ("node_occupancy", "share of nodes used"),
];

pub(super) fn of(name: Name) -> String {
    let found = LABELS.iter().find(|(stem, _)| name.parts.contains(stem));
    let label = found.map_or_else(|| name.joined().replace('_', " "), |(_, label)| (*label).into());
    format!("{label} {}", name.subject).trim_end().to_owned()
}

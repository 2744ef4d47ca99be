//! What reports draw.

use rlgrid_core::plot::{Figure, Panel, Plot, RewardMap, Series, Trace};

use crate::ledger::{FORTNIGHT, MONTH};
use crate::scenario::Scenarios;
use crate::settings::{DashboardPanel, Settings};

/// How many steps a reward map has along each side.
const MAP_STEPS: u32 = 24;

pub(crate) fn declare(scenarios: &Scenarios) -> Vec<Plot> {
    let settings = &scenarios.settings;
    let (level, spread) = scenarios.typical_prices;
    let money = &scenarios.prices.currency;
    let map = |price| Figure::RewardMap(reward_map(settings, price, level));
    let training = vec![
        panel("share saved", &[("savings_vs_idle_off", "against idle-off")]),
        panel("mean wait (h)", &[("mean_wait_hours", "mean wait")]),
        panel("reward terms", &[("reward/*", "")]),
    ];
    let trade_off =
        Figure::Scatter { x: "mean_wait_hours".into(), y: "savings_vs_idle_off".into() };
    let mut plots = vec![
        Plot::new("savings", "Cumulative savings", savings(money)),
        Plot::new("summary", "Cost, service and queues by fortnight", summary(money)),
        Plot::new("trade-off", "Savings against waiting", trade_off),
        Plot::new("reward-cheap", "The reward in a cheap hour", map(level - spread)),
        Plot::new("reward-dear", "The reward in a dear hour", map(level + spread)),
        Plot::new("training", "Savings and waits in training", Figure::Training(training)),
    ];
    if !settings.dashboard.is_empty() {
        plots.insert(0, Plot::new("dashboard", "Hour by hour", dashboard(settings, money)));
    }
    plots
}

pub(crate) fn panel(y_label: &str, lines: &[(&str, &str)]) -> Panel {
    Panel::new(
        y_label,
        lines.iter().map(|(source, label)| Series::new(*source).label(*label)).collect(),
    )
}

fn dashboard(settings: &Settings, money: &str) -> Figure {
    let draw = |kind: &DashboardPanel| match kind {
        DashboardPanel::Price => panel(&format!("price ({money}/MWh)"), &[("price", "price")]),
        DashboardPanel::Nodes => panel("nodes", &[("on_nodes", "on"), ("used_nodes", "used")]),
        DashboardPanel::Jobs => {
            panel("jobs", &[("pending_job_count", "waiting"), ("running_jobs", "running")])
        }
        DashboardPanel::Terms => panel("reward terms", &[("reward/*", "")]),
        DashboardPanel::Reward => panel("reward", &[("reward/", "reward")]),
    };
    let mut trace = Trace::new("hour", settings.dashboard.iter().map(draw).collect());
    trace.ticks = Some(settings.dashboard_hours.into());
    trace.header = [
        "cost",
        "idle_off_cost",
        "always_on_cost",
        "savings_vs_idle_off",
        "savings_vs_always_on",
        "completion_rate",
        "unserved_core_hours",
        "mean_wait_hours",
        "max_queue",
    ]
    .map(String::from)
    .into();
    Figure::Trace(trace)
}

fn savings(money: &str) -> Figure {
    // Savings against always-on are mostly idle power, and would flatten the others on one axis.
    let against = |rival: &str| {
        let (source, label) = (rival.replace('-', "_"), format!("against {rival}"));
        let so_far = Series::new(format!("saved_vs_{source}")).label(&label).cumulative();
        let monthly = Series::new(format!("savings_vs_{source}")).label(&label);
        [(format!("saved so far ({money})"), so_far), ("share saved in the month".into(), monthly)]
            .map(|(y_label, series)| Panel::new(y_label, vec![series]).guides([0.0]))
    };
    let work =
        panel("work done, over idle-off's", &[("work_vs_idle_off", "core-hours")]).guides([1.0]);
    let panels = [&against("idle-off")[..], &[work], &against("always-on")].concat();
    Figure::Periods { kind: MONTH.into(), panels }
}

fn summary(money: &str) -> Figure {
    let panels = vec![
        panel(
            &format!("cost ({money})"),
            &[("cost", "policy"), ("idle_off_cost", "idle-off"), ("always_on_cost", "always-on")],
        ),
        panel(
            "mean wait (h)",
            &[("mean_wait_hours", "policy"), ("baseline_mean_wait_hours", "baselines")],
        ),
        panel(
            "share completed",
            &[("completion_rate", "policy"), ("baseline_completion_rate", "baselines")],
        ),
        panel("jobs", &[("max_queue", "longest queue"), ("jobs_lost", "lost")]),
    ];
    Figure::Periods { kind: FORTNIGHT.into(), panels }
}

/// Hours at `price`, in a day at `level`, with full nodes, idle nodes and nothing waiting.
fn reward_map(settings: &Settings, price: f64, level: f64) -> RewardMap {
    let counts = || (0..=settings.nodes()).step_by(settings.nodes().div_ceil(MAP_STEPS) as usize);
    let pairs = counts().flat_map(|used| counts().map(move |idle| (used, idle)));
    let cell = |(used, idle): (u32, u32)| {
        let (used, idle) = (f64::from(used), f64::from(idle));
        let (on, cores) = (used + idle, used * f64::from(settings.cores_per_node()));
        let (energy, work) = (settings.energy_mwh(on, cores), settings.work_mwh(cores));
        vec![used, idle, on, used, cores, energy, work, energy * price, price, level]
    };
    let mut map = RewardMap::default();
    (map.x_label, map.y_label) = ("used nodes".into(), "idle nodes".into());
    map.signals = [
        "on_nodes",
        "used_nodes",
        "used_cores",
        "energy_mwh",
        "work_mwh",
        "cost",
        "price",
        "mean_price_ahead",
    ]
    .map(String::from)
    .into();
    map.cells = pairs.filter(|(used, idle)| used + idle <= settings.nodes()).map(cell).collect();
    map
}

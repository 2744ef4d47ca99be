//! What an episode's schedule achieved: in all, by the size of job, and by the hour.

use std::collections::BTreeMap;
use std::ops::Range;

use rlgrid_core::{Better, Metric, Period, Pool, Split, Summary};

use super::baselines::Rule;
use super::env::State;
use super::scenario::Scenario;
use super::simulator::{Ledger, Simulator};
use super::tariff::Tariff;
use super::workload::Job;
use crate::{DAY, HOUR};

pub(super) const JOB_SIZE: &str = "cores of the job";
pub(super) const HOUR_OF_DAY: &str = "hour of the day";
pub(super) const PRICE_BAND: &str = "price band";
const PRICE_BANDS: usize = 5;

pub(super) fn declare(currency: &str) -> Vec<Metric> {
    use Better::{Higher, Lower, Neither};
    let metric = |name, better, label, about| Metric::new(name, better).label(label).about(about);
    vec![
        metric(
            "bounded_slowdown",
            Lower,
            "bounded slowdown",
            "The mean of each job's wait and run time over its run time. A run counts as at least \
             10 seconds, and a slowdown as at least 1.",
        ),
        metric("mean_wait_hours", Lower, "mean wait", "The mean time from submission to start.")
            .unit("h")
            .sum_of("added_wait_hours"),
        metric("p95_wait_hours", Lower, "95th percentile of waits", "95% of jobs wait no longer.")
            .unit("h")
            .detail(),
        metric("max_wait_hours", Lower, "longest wait", "The longest wait of any job.")
            .unit("h")
            .pool(Pool::Max),
        metric(
            "savings_vs_easy",
            Higher,
            "share saved against easy",
            "The share of the cost of `easy` that is saved, on the same jobs and settings.",
        )
        .pool(Pool::Ratio),
        metric("cost", Lower, "cost", "The electricity bill of all the cores.")
            .unit(currency)
            .sum_of("cost"),
        metric("energy_mwh", Lower, "energy", "The energy that all the cores draw.")
            .unit("MWh")
            .sum_of("energy_mwh")
            .detail(),
        metric("carbon_kg", Lower, "emissions", "The emissions of that energy.")
            .unit("kg")
            .sum_of("carbon_kg")
            .detail(),
        metric(
            "carbon_savings_vs_easy",
            Higher,
            "share of emissions saved against easy",
            "The share of the emissions of `easy` that is saved.",
        )
        .pool(Pool::Ratio)
        .detail(),
        metric("utilisation", Neither, "utilisation", "The share of all core time that runs jobs."),
        metric("mean_price", Neither, "mean price", "The mean price over the episode's time.")
            .unit(format!("{currency}/MWh"))
            .detail(),
        metric("jobs_completed", Neither, "jobs completed", "How many jobs ran.").detail(),
        metric("jobs_rejected", Neither, "jobs rejected", "How many jobs were too wide to run.")
            .detail(),
    ]
}

pub(super) fn summarize(state: &State, summary: &mut Summary) {
    let State { scenario, simulator, .. } = state;
    let (jobs, total) = (simulator.jobs(scenario), simulator.total);
    let started =
        || jobs.iter().enumerate().filter_map(|(at, job)| Some((job, simulator.begin(at)?)));
    summarize_waits(started(), summary);
    summary.set("jobs_rejected", state.rejected as f64);
    summary.set("energy_mwh", total.energy_mwh);
    summary.set("cost", total.cost);
    summary.set("carbon_kg", total.carbon_kg);
    // An episode that was cut short has done other work than `easy` does.
    if started().count() < jobs.len() || simulator.held_cores() > 0 {
        return;
    }
    let easy = match simulator.rule {
        Some(Rule::Easy) => total,
        _ => under_easy(scenario, simulator.span.clone()),
    };
    summary.ratio("savings_vs_easy", easy.cost - total.cost, easy.cost.abs());
    summary.ratio("carbon_savings_vs_easy", easy.carbon_kg - total.carbon_kg, easy.carbon_kg);

    let (prices, span) = (&scenario.prices, jobs[0].submit..simulator.now);
    let (seconds, cores) = ((span.end - span.start) as f64, f64::from(scenario.cores));
    let work: f64 = jobs.iter().map(|job| f64::from(job.cores) * f64::from(job.run)).sum();
    summary.set("utilisation", work / (cores * seconds));
    summary.set("mean_price", prices.integral(span.start, span.end) / seconds);
    if state.split == Split::Train {
        return;
    }

    let size = |job: &Job| job.cores.ilog2() / 2;
    let mut sizes: Vec<u32> = jobs.iter().map(size).collect();
    sizes.sort_unstable();
    sizes.dedup();
    for class in sizes {
        let (least, most) = (4_u64.pow(class), 4_u64.pow(class + 1) - 1);
        let label = format!("{least}-{}", most.min(scenario.usable_cores.into()));
        let mut period = Period::new(JOB_SIZE, label);
        summarize_waits(started().filter(|(job, _)| size(job) == class), &mut period.summary);
        summary.periods.push(period);
    }
    let runs = started().map(|(job, begin)| (begin..begin + i64::from(job.run), job.cores));
    let (busy, all) = (core_seconds(prices, runs), core_seconds(prices, [(span, scenario.cores)]));
    summary.periods.extend(load_by_hour(prices, &busy, &all));
}

fn summarize_waits<'a>(started: impl Iterator<Item = (&'a Job, i64)>, summary: &mut Summary) {
    let mut slowdown = 0.0;
    let started = started.inspect(|(job, begin)| slowdown += job.bounded_slowdown(*begin));
    let mut waits: Vec<f64> =
        started.map(|(job, begin)| (begin - job.submit) as f64 / HOUR as f64).collect();
    let count = waits.len();
    summary.set("jobs_completed", count as f64);
    if count > 0 {
        summary.set("bounded_slowdown", slowdown / count as f64);
        summary.set("mean_wait_hours", waits.iter().sum::<f64>() / count as f64);
        summary.set("max_wait_hours", waits.iter().copied().fold(0.0, f64::max));
        let rank = (95 * count).div_ceil(100) - 1;
        summary.set("p95_wait_hours", *waits.select_nth_unstable_by(rank, f64::total_cmp).1);
    }
}

fn under_easy(scenario: &Scenario, span: Range<usize>) -> Ledger {
    let mut simulator = Simulator::new(scenario, span);
    while simulator.run_to_decision(scenario) {
        // Summed as an episode sums it, so that the same schedule saves exactly nothing.
        simulator.close_ledger();
        Rule::Easy.decide(scenario, &mut simulator);
    }
    simulator.close_ledger();
    simulator.total
}

/// How many core-seconds of some runs fall in each row of the prices.
fn core_seconds(prices: &Tariff, runs: impl IntoIterator<Item = (Range<i64>, u32)>) -> Vec<f64> {
    // A run is all the time before its end, less all the time before its start.
    let rows = prices.values().len();
    let (mut in_every_row, mut in_earlier_rows, mut in_row) = (0, vec![0; rows], vec![0; rows]);
    for (span, cores) in runs {
        for (time, cores) in [(span.start, -i128::from(cores)), (span.end, cores.into())] {
            let (cycles, row, seconds) = prices.locate(time);
            in_every_row += cores * i128::from(cycles);
            in_earlier_rows[row] += cores;
            in_row[row] += cores * i128::from(seconds);
        }
    }
    for row in (0..rows).rev() {
        in_row[row] += in_every_row * i128::from(HOUR);
        in_every_row += in_earlier_rows[row];
    }
    in_row.into_iter().map(|seconds| seconds as f64).collect()
}

/// The load and the price by the hour of the day, and in bands from the cheapest hours to the dearest.
fn load_by_hour(prices: &Tariff, busy: &[f64], all: &[f64]) -> Vec<Period> {
    let price = prices.values();
    let period = |kind: &str, label: String, rows: &[usize]| {
        let sum = |of: &dyn Fn(usize) -> f64| rows.iter().map(|&row| of(row)).sum::<f64>();
        let (mut period, total) = (Period::new(kind, label), sum(&|row| all[row]));
        period.summary.set("utilisation", sum(&|row| busy[row]) / total);
        period.summary.set("mean_price", sum(&|row| all[row] * price[row]) / total);
        period
    };
    let mut played: Vec<usize> = (0..price.len()).filter(|&row| all[row] > 0.0).collect();
    let mut by_hour = BTreeMap::<usize, Vec<usize>>::new();
    played.iter().for_each(|&row| by_hour.entry(prices.hour_of_day(row)).or_default().push(row));
    let mut periods = Vec::with_capacity(DAY + PRICE_BANDS);
    periods.extend(by_hour.iter().map(|(hour, rows)| period(HOUR_OF_DAY, hour.to_string(), rows)));
    played.sort_by(|&a, &b| price[a].total_cmp(&price[b]));
    periods.extend(played.chunks(played.len().div_ceil(PRICE_BANDS)).map(|rows| {
        let label = format!("{:.0} to {:.0}", price[rows[0]], price[rows[rows.len() - 1]]);
        period(PRICE_BAND, label, rows)
    }));
    periods
}

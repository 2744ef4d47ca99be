//! What the env publishes, the policy's observation among it.

use std::f64::consts::TAU;

use rlgrid_core::{Items, Publisher, Signal, SignalInfo};

use super::SLOTS;
use super::env::State;
use super::scenario::Scenario;
use super::settings::Objective;
use crate::{DAY, HOUR};

const SLOT_FEATURES: usize = 8;
const MACHINE_FEATURES: usize = 5 + DAY + 1;
const DAY_SECONDS: f64 = (DAY as i64 * HOUR) as f64;

pub(super) fn items() -> Items {
    Items::new(SLOTS, SLOT_FEATURES)
}

/// The signals, and the one of them that lists the jobs in the slots.
pub(super) fn declare(scenario: &Scenario) -> (Publisher<State>, Signal) {
    let mut signals = Publisher::<State>::new();
    let observation = SignalInfo::vector("observation", items().width() + MACHINE_FEATURES);
    signals.whole(observation.about("Each slot's features, and then the machine's."), observe);
    let slot_jobs = signals.vector(
        SignalInfo::vector("slot_jobs", SLOTS)
            .about("The job in each slot, counted from the episode's first; -1 if it is empty."),
        |state, slot| state.slots.get(slot).map_or(-1.0, |&job| job as f64),
    );
    let mut scalar = |name, unit: &str, about, value: fn(&State) -> f64| {
        signals.scalar(SignalInfo::scalar(name).unit(unit).about(about), value);
    };
    scalar("started_job", "", "The job that the last decision started; -1 if none.", |state| {
        state.started.map_or(-1.0, |job| job as f64)
    });
    scalar("illegal", "", "1 if the last action was masked, and played as slot 0.", |state| {
        state.was_illegal.into()
    });
    scalar("time", "s", "The time since the log's start.", |state| state.simulator.now as f64);
    scalar("price", &format!("{}/MWh", scenario.currency), "The present price.", |state| {
        state.scenario.prices.at(state.simulator.now)
    });
    scalar("carbon_intensity", "g/kWh", "The present carbon intensity.", |state| {
        state.scenario.carbon.at(state.simulator.now)
    });
    scalar("held_cores", "", "The cores that jobs hold.", |s| s.simulator.held_cores().into());
    scalar("queue_length", "", "The jobs that wait.", |state| state.simulator.waiting as f64);
    scalar("added_slowdown", "", "What the tick added to the mean bounded slowdown.", |state| {
        state.ledger.slowdown / state.simulator.span.len() as f64
    });
    scalar("added_wait_hours", "h", "What the tick added to the mean wait.", |state| {
        state.ledger.wait_seconds / HOUR as f64 / state.simulator.span.len() as f64
    });
    scalar("energy_mwh", "MWh", "The tick's energy; a job's counts when it starts.", |state| {
        state.ledger.energy_mwh
    });
    scalar("cost", &scenario.currency, "The cost of that energy.", |state| state.ledger.cost);
    scalar("carbon_kg", "kg", "The emissions of that energy.", |state| state.ledger.carbon_kg);
    scalar(
        "excess_cost",
        "",
        "The tick's cost beyond the worth of the work that started, over that of all the work.",
        |State { scenario, ledger, credit, work_mwh, .. }| {
            let charged = match scenario.settings.objective {
                Objective::Price => ledger.cost,
                Objective::Carbon => ledger.carbon_kg,
            };
            (charged - credit) / scenario.objective().level / work_mwh
        },
    );
    signals.constant("cores", [scenario.cores.into()]);
    signals.constant("price_level", [scenario.prices.level]);
    signals.constant("carbon_level", [scenario.carbon.level]);
    (signals, slot_jobs)
}

/// From 0 at 0, to 1 at `unit`.
fn log_scale(unit: f64) -> impl Fn(f64) -> f64 {
    let scale = unit.ln_1p().recip();
    move |value| value.ln_1p() * scale
}

/// Nothing here may depend on the true run time of a job that has not ended.
fn observe(State { scenario, simulator, slots, .. }: &State, observation: &mut [f64]) {
    let (now, free) = (simulator.now, simulator.free_cores(scenario));
    let (cores, forecast) = (f64::from(scenario.cores), scenario.objective().forecast(now));
    let (list, machine) = observation.split_at_mut(items().width());

    let (filled, empty) = list.split_at_mut(slots.len() * SLOT_FEATURES);
    empty.fill(0.0);
    let (of_day, of_machine) = (log_scale(DAY_SECONDS), log_scale(cores));
    let daily_mean = forecast.daily_mean();
    for (features, &job) in filled.chunks_exact_mut(SLOT_FEATURES).zip(slots) {
        let job = &simulator.jobs(scenario)[job];
        let if_begun_now = forecast.mean_from_now(job.request);
        let later = (1..DAY).map(forecast.mean_from_hour(job.request));
        let gain = if_begun_now - later.fold(f64::INFINITY, f64::min);
        features.copy_from_slice(&[
            of_day((now - job.submit) as f64),
            of_day(job.request.into()),
            of_machine(job.cores.into()),
            f64::from(job.cores) / cores,
            (job.cores <= free).into(),
            if_begun_now - daily_mean,
            gain,
            (10.0 * gain * scenario.machine_hours(job)).asinh(),
        ]);
    }

    let (_, row, seconds) = scenario.prices.locate(now);
    let time_of_day = scenario.prices.hour_of_day(row) as i64 * HOUR + seconds;
    let (sine, cosine) = (TAU * time_of_day as f64 / DAY_SECONDS).sin_cos();
    machine[..5].copy_from_slice(&[
        f64::from(free) / cores,
        simulator.has_reservation().into(),
        log_scale(SLOTS as f64)(simulator.waiting as f64),
        sine,
        cosine,
    ]);
    machine[5..][..DAY].copy_from_slice(forecast.day());
    machine[5 + DAY] = scenario.carbon.at(now) / scenario.carbon.level;
}

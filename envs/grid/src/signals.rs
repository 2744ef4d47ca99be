//! What the env publishes. Checkpoints hold the signals in order, so a new one goes last.

use rlgrid_core::{Publisher, SignalInfo};

use crate::metrics::{self, COUNTS, Counts};
use crate::settings::{Control, ProfileSettings};
use crate::simulator::{Simulator, State};
use crate::system::{Model, System};

/// The simulator, and what the env has made of its last tick.
pub(crate) struct Published {
    pub simulator: Simulator,
    /// OFO's sum of distances from the band, and of their squares, in a library's scenario.
    pub ofo: [f64; 2],
    /// The same sums as the reward counts them.
    pub charged: [f64; 2],
    pub counts: Counts,
}

impl Published {
    fn state(&self) -> &State {
        &self.simulator.state
    }

    fn system(&self) -> &System {
        &self.simulator.system
    }

    fn log2_batch(&self, levels: &[usize], model: usize) -> f64 {
        self.system().log2_batches[levels[model]]
    }
}

pub(crate) type Signals = Publisher<Published>;

pub(crate) fn declare(system: &System) -> Signals {
    let mut signals = Signals::new();
    let second = scalar("second", "s", "The time within the scenario");
    signals.scalar(second, |now| now.state().second.into());
    add_voltages(&mut signals, system);
    add_models(&mut signals, system);
    add_powers(&mut signals, system);
    add_violation(&mut signals);
    add_devices(&mut signals, system);
    add_constants(&mut signals, system);
    signals
}

fn scalar(name: &str, unit: &str, about: &str) -> SignalInfo {
    SignalInfo::scalar(name).unit(unit).about(about)
}

fn vector(name: &str, len: usize, unit: &str, about: &str) -> SignalInfo {
    SignalInfo::vector(name, len).unit(unit).about(about)
}

fn zone_name(system: &System, zone: Option<usize>) -> &str {
    zone.map_or("", |at| &system.settings.zones[at].name)
}

fn add_voltages(signals: &mut Signals, system: &System) {
    let nodes = || system.monitored.iter();
    let info = vector("voltage_pu", nodes().len(), "pu", "The monitored voltages")
        .labels("name", nodes().map(|node| format!("{}.{}", node.bus, node.phase)))
        .labels("bus", nodes().map(|node| &node.bus))
        .labels("phase", nodes().map(|node| node.phase))
        .labels("zone", nodes().map(|node| zone_name(system, node.zone)));
    signals.whole(info, |now, values| values.copy_from_slice(&now.state().voltages));
}

fn per_model(system: &System, name: &str, unit: &str, about: &str) -> SignalInfo {
    let System { models, sites, .. } = system;
    vector(name, models.len(), unit, about)
        .labels("name", system.model_labels())
        .labels("model", models.iter().map(|model| &model.name))
        .labels("site", models.iter().map(|model| &sites[model.site].name))
}

fn add_models(signals: &mut Signals, system: &System) {
    let info = |name, unit, about| per_model(system, name, unit, about);
    signals.vector(info("batch", "", "Each model's batch size"), |now, at| {
        now.system().settings.batch_levels[now.state().levels[at]].into()
    });
    signals.vector(info("batch_log2", "", "Its logarithm to base 2"), |now, at| {
        now.log2_batch(&now.state().levels, at)
    });
    signals.vector(info("batch_change", "", "How far that moved in this tick"), |now, at| {
        now.log2_batch(&now.state().levels, at) - now.log2_batch(&now.state().previous_levels, at)
    });
    signals.vector(info("latency", "s", "Inter-token latency; 0 with no replica"), |now, at| {
        now.state().latencies[at]
    });
    signals.vector(info("replicas", "", "The replicas that are running"), |now, at| {
        now.state().placements[at].replicas.into()
    });
    signals
        .vector(info("throughput", "tokens/s", "Batch × replicas / mean latency"), |now, at| {
            now.simulator.throughput(at)
        });
    let share = info("throughput_share", "", "Fitted throughput over that at the largest batch");
    signals
        .vector(share, |now, at| now.system().models[at].throughput_shares[now.state().levels[at]]);
}

fn add_powers(signals: &mut Signals, system: &System) {
    let System { settings, sites, .. } = system;
    let site_kw = vector("site_kw", sites.len(), "kW", "Each site's power over all its phases")
        .labels("name", sites.iter().map(|site| &site.name))
        .labels("zone", sites.iter().map(|site| zone_name(system, site.zone)));
    signals.vector(site_kw, |now, at| now.state().site_kw[at]);
    let per_plant = |name, list: &[ProfileSettings], about| {
        vector(name, list.len(), "kW", about).labels("name", list.iter().map(|p| &p.bus.0))
    };
    let pv_kw = per_plant("pv_kw", &settings.pv, "Each solar plant's power per phase");
    signals.vector(pv_kw, |now, at| now.state().pv_kw[at]);
    let load_kw = per_plant("load_kw", &settings.loads, "Each extra load's power per phase");
    signals.vector(load_kw, |now, at| now.state().load_kw[at]);
}

fn add_violation(signals: &mut Signals) {
    signals.scalar(scalar("undervoltage", "pu", "The deepest dip below the band"), |now| {
        now.state().violation.under
    });
    signals.scalar(scalar("overvoltage", "pu", "The highest rise above the band"), |now| {
        now.state().violation.over
    });
    signals.scalar(scalar("violating_fraction", "", "The share of nodes outside"), |now| {
        now.state().violation.fraction
    });
    signals.scalar(scalar("violation", "pu", "The sum of distances from the band"), |now| {
        now.state().violation.sum
    });
    signals.scalar(scalar("squared_violation", "pu²", "The sum of their squares"), |now| {
        now.state().violation.squared_sum
    });
    let about = "OFO's `violation` at this second of a library's scenario, else 0";
    signals.scalar(scalar("ofo_violation", "pu", about), |now| now.ofo[0]);
    let of_squares = "Likewise, of squares";
    signals.scalar(scalar("ofo_squared_violation", "pu²", of_squares), |now| now.ofo[1]);
    let about = "1 if the power flow failed; voltages are then 0";
    signals.scalar(scalar("diverged", "", about), |now| now.state().diverged.into());
    for (at, (name, unit, what)) in COUNTS.into_iter().enumerate() {
        let about = format!("What this step adds to the episode's {what}");
        signals.scalar(scalar(name, unit, &about), move |now| now.counts[at]);
    }
    let about = "`violation` as the reward counts it: a blackout for all the time left, and in \
                 training as `env.training.avoidable_factor` says";
    signals.scalar(scalar("charged_violation", "pu", about), |now| now.charged[0]);
    signals.scalar(scalar("charged_squared_violation", "pu²", of_squares), |now| now.charged[1]);
}

/// Only those that the system has.
fn add_devices(signals: &mut Signals, system: &System) {
    let System { batteries, sites, .. } = system;
    if !batteries.is_empty() {
        let info = |name, unit, about| {
            vector(name, batteries.len(), unit, about)
                .labels("name", batteries.iter().map(|battery| &battery.settings.bus.0))
                .labels("site", batteries.iter().map(|b| b.site.map_or("", |at| &sites[at].name)))
        };
        signals.vector(info("battery_kw", "kW", "What each battery gives the grid"), |now, at| {
            now.state().batteries[at].output[0]
        });
        signals.vector(info("battery_kvar", "kvar", "Likewise, of reactive power"), |now, at| {
            now.state().batteries[at].output[1]
        });
        signals.vector(info("battery_charge", "", "The share of its capacity held"), |now, at| {
            now.state().batteries[at].stored_kwh / now.system().batteries[at].kwh
        });
        signals.constant("battery_kva", batteries.iter().map(|battery| battery.ratings[1]));
    }
    if system.settings.shifting.control != Control::Off {
        let about = "The replicas taken from other sites, less those sent";
        let info = per_model(system, "shifted_replicas", "", about);
        signals.vector(info, |now, at| now.state().shifted[at] as f64);
    }
    if let Some(controls) = &system.controls {
        let about = "Each regulator's tap step, and each capacitor bank's closed steps";
        let info = vector("control_position", controls.devices().count(), "", about)
            .labels("name", controls.devices().map(|(_, name)| name));
        signals.vector(info, |now, at| now.state().positions[at]);
    }
    for (at, [name, label, unit, _]) in metrics::device_metrics(system) {
        let about = format!("What this step adds to the episode's {label}");
        let info = scalar(&format!("counted_{name}"), unit, &about);
        signals.scalar(info, move |now| now.counts[COUNTS.len() + at]);
    }
}

fn add_constants(signals: &mut Signals, system: &System) {
    let System { settings, models, controlled, .. } = system;
    signals.constant("voltage_limits", settings.voltage_limits);
    signals.constant("batch_levels", settings.batch_levels.iter().map(|&batch| batch.into()));
    signals.constant("deadline", models.iter().map(|model| model.deadline));
    signals.constant("initial_replicas", models.iter().map(|model| model.replicas.into()));
    signals.constant("top_throughput", models.iter().map(Model::max_throughput));
    signals.constant("controlled", (0..models.len()).map(|at| controlled.contains(&at).into()));
    signals.constant("has_library", [settings.library.is_some().into()]);
}

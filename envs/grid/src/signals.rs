//! What the env publishes.

use rlgrid_core::{Frame, Schema, Signal, SignalInfo};

use crate::metrics::{COUNTS, Counts};
use crate::settings::ProfileSettings;
use crate::simulator::Simulator;
use crate::system::{Model, System};

/// Where each signal lies.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    second: Signal,
    voltage_pu: Signal,
    batch: Signal,
    batch_log2: Signal,
    batch_change: Signal,
    latency: Signal,
    replicas: Signal,
    throughput: Signal,
    throughput_share: Signal,
    site_kw: Signal,
    pv_kw: Signal,
    load_kw: Signal,
    undervoltage: Signal,
    overvoltage: Signal,
    violating_fraction: Signal,
    violation: Signal,
    squared_violation: Signal,
    ofo_violation: Signal,
    ofo_squared_violation: Signal,
    diverged: Signal,
    counts: [Signal; COUNTS.len()],
    charged_violation: Signal,
    charged_squared_violation: Signal,
}

impl Layout {
    pub fn new(system: &System) -> (Self, Schema) {
        let System { settings, monitored, sites, models, .. } = system;
        let zone_name = |zone: Option<usize>| zone.map_or("", |at| &settings.zones[at].name);
        let labels = system.model_labels();
        let scalar = |name, unit, about| SignalInfo::scalar(name).unit(unit).about(about);
        let vector = |name, len, unit, about| SignalInfo::vector(name, len).unit(unit).about(about);
        let per_model = |name, unit, about| {
            vector(name, models.len(), unit, about)
                .labels("name", &labels)
                .labels("model", models.iter().map(|model| &model.name))
                .labels("site", models.iter().map(|model| &sites[model.site].name))
        };
        let per_plant = |name, list: &[ProfileSettings], about| {
            vector(name, list.len(), "kW", about).labels("name", list.iter().map(|p| &p.bus.0))
        };
        let voltages = vector("voltage_pu", monitored.len(), "pu", "The monitored voltages")
            .labels("name", monitored.iter().map(|node| format!("{}.{}", node.bus, node.phase)))
            .labels("bus", monitored.iter().map(|node| &node.bus))
            .labels("phase", monitored.iter().map(|node| node.phase))
            .labels("zone", monitored.iter().map(|node| zone_name(node.zone)));
        let site_kw = vector("site_kw", sites.len(), "kW", "Each site's power over all its phases")
            .labels("name", sites.iter().map(|site| &site.name))
            .labels("zone", sites.iter().map(|site| zone_name(site.zone)));

        let mut schema = Schema::new();
        let mut add = |info| schema.add(info);
        let layout = Self {
            second: add(scalar("second", "s", "The time within the scenario")),
            voltage_pu: add(voltages),
            batch: add(per_model("batch", "", "Each model's batch size")),
            batch_log2: add(per_model("batch_log2", "", "Its logarithm to base 2")),
            batch_change: add(per_model("batch_change", "", "How far that moved in this tick")),
            latency: add(per_model("latency", "s", "Inter-token latency; 0 with no replica")),
            replicas: add(per_model("replicas", "", "The replicas that are running")),
            throughput: add(per_model("throughput", "tokens/s", "Batch × replicas / mean latency")),
            throughput_share: add(per_model(
                "throughput_share",
                "",
                "Fitted throughput over that at the largest batch",
            )),
            site_kw: add(site_kw),
            pv_kw: add(per_plant("pv_kw", &settings.pv, "Each solar plant's power per phase")),
            load_kw: add(per_plant(
                "load_kw",
                &settings.loads,
                "Each extra load's power per phase",
            )),
            undervoltage: add(scalar("undervoltage", "pu", "The deepest dip below the band")),
            overvoltage: add(scalar("overvoltage", "pu", "The highest rise above the band")),
            violating_fraction: add(scalar("violating_fraction", "", "The share of nodes outside")),
            violation: add(scalar("violation", "pu", "The sum of distances from the band")),
            squared_violation: add(scalar("squared_violation", "pu²", "The sum of their squares")),
            ofo_violation: add(scalar(
                "ofo_violation",
                "pu",
                "OFO's `violation` at this second of a library's scenario, else 0",
            )),
            ofo_squared_violation: add(scalar(
                "ofo_squared_violation",
                "pu²",
                "Likewise, of squares",
            )),
            diverged: add(scalar(
                "diverged",
                "",
                "1 if the power flow failed; voltages are then 0",
            )),
            counts: COUNTS.map(|(name, unit, what)| {
                let about = format!("What this step adds to the episode's {what}");
                add(SignalInfo::scalar(name).unit(unit).about(about))
            }),
            charged_violation: add(scalar(
                "charged_violation",
                "pu",
                "`violation` as the reward counts it: a blackout for all the time left, and in \
                 training as `env.training.avoidable_factor` says",
            )),
            charged_squared_violation: add(scalar(
                "charged_squared_violation",
                "pu²",
                "Likewise, of squares",
            )),
        };
        add_constants(&mut schema, system);
        (layout, schema)
    }

    pub fn publish(&self, simulator: &Simulator, ofo_sums: [f64; 2], frame: &mut Frame) {
        let (system, state) = (&*simulator.system, &simulator.state);
        let levels = || state.levels.iter().copied();
        let log2 = &system.log2_batches;
        frame[self.voltage_pu].copy_from_slice(&state.voltages);
        frame.fill(self.batch, levels().map(|level| system.settings.batch_levels[level].into()));
        frame.fill(self.batch_log2, levels().map(|level| log2[level]));
        let moves = levels().zip(&state.previous_levels);
        frame.fill(self.batch_change, moves.map(|(now, &before)| log2[now] - log2[before]));
        frame[self.latency].copy_from_slice(&state.latencies);
        frame.fill(self.replicas, state.placements.iter().map(|placed| placed.replicas.into()));
        frame.fill(self.throughput, simulator.throughputs());
        let shares =
            system.models.iter().zip(levels()).map(|(m, level)| m.throughput_shares[level]);
        frame.fill(self.throughput_share, shares);
        frame[self.site_kw].copy_from_slice(&state.site_kw);
        frame[self.pv_kw].copy_from_slice(&state.pv_kw);
        frame[self.load_kw].copy_from_slice(&state.load_kw);
        frame.set(self.second, state.second.into());
        frame.set(self.undervoltage, state.violation.under);
        frame.set(self.overvoltage, state.violation.over);
        frame.set(self.violating_fraction, state.violation.fraction);
        frame.set(self.violation, state.violation.sum);
        frame.set(self.squared_violation, state.violation.squared_sum);
        frame.set(self.ofo_violation, ofo_sums[0]);
        frame.set(self.ofo_squared_violation, ofo_sums[1]);
        frame.set(self.diverged, state.diverged.into());
    }

    pub fn publish_charged(&self, [sum, squared_sum]: [f64; 2], frame: &mut Frame) {
        frame.set(self.charged_violation, sum);
        frame.set(self.charged_squared_violation, squared_sum);
    }

    pub fn publish_counts(&self, counts: Counts, frame: &mut Frame) {
        self.counts.into_iter().zip(counts).for_each(|(signal, count)| frame.set(signal, count));
    }
}

fn add_constants(schema: &mut Schema, system: &System) {
    let System { settings, models, controlled, .. } = system;
    schema.add_constant("voltage_limits", settings.voltage_limits);
    schema.add_constant("batch_levels", settings.batch_levels.iter().map(|&batch| batch.into()));
    schema.add_constant("deadline", models.iter().map(|model| model.deadline));
    schema.add_constant("initial_replicas", models.iter().map(|model| model.replicas.into()));
    schema.add_constant("top_throughput", models.iter().map(Model::most_tokens));
    schema.add_constant("controlled", (0..models.len()).map(|at| controlled.contains(&at).into()));
    schema.add_constant("has_library", [settings.library.is_some().into()]);
}

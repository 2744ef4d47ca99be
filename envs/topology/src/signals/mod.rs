//! The signals and constants that the env publishes.

mod table;
mod view;

use rlgrid_core::{Frame, Schema, Signal, SignalInfo};

use self::table::{AtBlackout, Per, SIGNALS, Write};
pub(crate) use self::view::{View, line_power};
use crate::world::World;

/// How many of [`SIGNALS`] begin Grid2Op's observation, in its order.
const OBSERVED: usize = 28;

/// The groups of Grid2Op's observation vector after group 0. Its classes differ in which they have.
const GROUPS: [&str; 8] = [
    "target_dispatch actual_dispatch",
    "storage_charge storage_power_target storage_power gen_p_before_curtail curtailment curtailment_limit",
    "curtailment_limit_effective",
    "is_alarm_illegal time_since_last_alarm last_alarm attention_budget was_alarm_used_after_game_over",
    "_shunt_p _shunt_q _shunt_v _shunt_bus",
    "current_step max_step delta_time gen_margin_up gen_margin_down",
    "active_alert attack_under_alert time_since_last_alert alert_duration total_number_of_alert \
     time_since_last_attack was_alert_used_after_attack",
    "gen_p_delta timestep_protection_engaged theta_or theta_ex load_theta gen_theta storage_theta",
];
pub(crate) const ALL_GROUPS: &[u8] = &[0, 1, 2, 3, 4, 5, 6, 7, 8];
pub(crate) const GROUPS_OF_2022: &[u8] = &[0, 1, 2, 3, 5, 6];

/// The signals of one group of Grid2Op's observation vector, if there is such a group.
pub(crate) fn observed(group: usize) -> Option<Vec<&'static str>> {
    match group.checked_sub(1) {
        None => Some(SIGNALS[..OBSERVED].iter().map(|signal| signal.0).collect()),
        Some(later) => Some(GROUPS.get(later)?.split_whitespace().collect()),
    }
}

/// A signal that would have no elements is left out.
pub(crate) fn schema(world: &World) -> Schema {
    let (grid, watch) = (&world.grid, &world.extras.watch);
    let mut schema = Schema::new();
    for (name, per, unit, _, about, _) in SIGNALS {
        let labels = match per {
            Per::Grid => None,
            Per::Generator => Some(grid.generator_names.clone()),
            Per::Load => Some(grid.load_names.clone()),
            Per::Line => Some(grid.line_names.clone()),
            Per::Position => Some(grid.elements.iter().map(|&e| grid.element_name(e)).collect()),
            Per::Substation => {
                Some((0..grid.substations.len()).map(|s| format!("sub_{s}")).collect())
            }
            Per::Storage => Some(grid.storage_names.clone()),
            Per::Shunt => {
                let shunts = grid.plate.shunts.iter().enumerate();
                Some(shunts.map(|(id, shunt)| format!("shunt_{}_{id}", shunt.substation)).collect())
            }
            Per::Zone => Some(watch.zones.iter().map(|zone| zone.0.clone()).collect()),
            Per::Alertable => {
                Some(watch.alertable.iter().map(|&l| grid.line_names[l].clone()).collect())
            }
            Per::Alerts => watch.alertable.is_empty().then(Vec::new),
        };
        if labels.as_ref().is_some_and(Vec::is_empty) {
            continue;
        }
        let vector =
            |labels: Vec<String>| SignalInfo::vector(name, labels.len()).labels("name", labels);
        schema.add(labels.map_or(SignalInfo::scalar(name), vector).unit(unit).about(about));
    }
    let (elements, lines, generators) = (&grid.elements, &grid.lines, &grid.plate.generators);
    schema.add_constant("position_substation", elements.iter().map(|e| e.substation as f64));
    schema.add_constant("position_kind", elements.iter().map(|e| f64::from(e.kind as u8)));
    schema.add_constant("position_element", elements.iter().map(|e| e.id as f64));
    schema.add_constant("line_or_position", lines.iter().map(|line| line.positions[0] as f64));
    schema.add_constant("line_ex_position", lines.iter().map(|line| line.positions[1] as f64));
    schema.add_constant("thermal_limit", lines.iter().map(|line| line.limit_a));
    schema.add_constant("danger_rho", world.danger_rho.iter().copied());
    schema.add_constant("cooldown_line", [world.rules.nb_timestep_cooldown_line.into()]);
    schema.add_constant("cooldown_sub", [world.rules.nb_timestep_cooldown_sub.into()]);
    schema.add_constant("gen_pmax", generators.iter().map(|unit| unit.max_mw));
    let priced = generators.iter().filter(|_| grid.plate.has_costs);
    schema.add_constant("gen_cost", priced.map(|unit| unit.marginal_cost));
    schema.add_constant("has_alarms", [watch.attention.is_some().into()]);
    schema.add_constant(
        "observation_groups",
        world.extras.observation_groups.iter().map(|&g| g.into()),
    );
    schema.add_constant("power_mean", world.survey.mean.iter().copied());
    schema.add_constant("power_std", world.survey.deviation.iter().copied());
    schema
}

/// Writes the signals that someone reads.
#[derive(Clone)]
pub(crate) struct Publisher(Vec<(Signal, AtBlackout, Write)>);

impl Publisher {
    pub fn new(schema: &Schema, is_wanted: impl Fn(Signal) -> bool) -> Self {
        let rows = SIGNALS.iter().filter_map(|&(name, _, _, at_blackout, _, write)| {
            Some((schema.find(name).ok()?.0, at_blackout, write))
        });
        Self(rows.filter(|row| is_wanted(row.0)).collect())
    }

    pub fn publish(&self, view: &View, frame: &mut Frame) {
        let is_over = view.game.state.blackout.is_some();
        for &(signal, at_blackout, write) in &self.0 {
            match at_blackout {
                AtBlackout::Fixed(value) if is_over => frame[signal].fill(value),
                _ => write(view, &mut frame[signal]),
            }
        }
    }
}

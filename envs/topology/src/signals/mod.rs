//! The signals and constants that the env publishes.

mod extended;

use chrono::{Datelike, Timelike};
use num_complex::Complex64;
use rlgrid_core::{Frame, Schema, Signal, SignalInfo};

use self::extended::{PowerField, ShuntField, WarningField};
use crate::chronic::Injections;
use crate::game::{Game, Scene};
use crate::grid::{Branch, Grid, Kind};
use crate::orders::{OPEN, Verdict};
use crate::warnings::Warnings;
use crate::world::World;

/// What a signal has one element for.
#[derive(Clone, Copy)]
enum Per {
    Grid,
    Generator,
    Load,
    Line,
    Position,
    Substation,
    Storage,
    Shunt,
    /// Of alarms.
    Zone,
    /// Each line that may be attacked, on a grid with alerts.
    Alertable,
    /// The grid, if it has alerts.
    Alerts,
}

/// A number in a variant is a line's end: 0 for the origin, 1 for the extremity.
#[derive(Clone, Copy)]
enum Field {
    Year,
    Month,
    Day,
    Hour,
    Minute,
    Weekday,
    GenP,
    GenQ,
    GenV,
    LoadP,
    LoadQ,
    LoadV,
    LineP(usize),
    LineQ(usize),
    LineV(usize),
    LineA(usize),
    LineAngle(usize),
    Rho,
    LineStatus,
    Overflow,
    Topology,
    LineCooldown,
    SubstationCooldown,
    NextMaintenance,
    MaintenanceDuration,
    Illegal,
    Ambiguous,
    Danger,
    Blackout,
    BlackoutCause,
    Generation,
    Load,
    Price,
    Cost,
    Distance,
    RowsLeft,
    Losses,
    Supplied,
    Switched,
    Refused,
    Attacked,
    Protection,
    Step,
    Steps,
    StepMinutes,
    /// Of the generators, the loads or the storage units.
    Angle(Kind),
    Shunt(ShuntField),
    Power(PowerField),
    Warning(WarningField),
}

/// How many of [`SIGNALS`] begin Grid2Op's observation, in its order.
const OBSERVED: usize = 28;

/// Checkpoints hold the whole buffer, so new signals go at the end.
#[rustfmt::skip]
const SIGNALS: [(&str, Field, Per, &str, &str); 83] = [
    ("year", Field::Year, Per::Grid, "", "The year"),
    ("month", Field::Month, Per::Grid, "", "The month, from 1"),
    ("day", Field::Day, Per::Grid, "", "The day of the month, from 1"),
    ("hour_of_day", Field::Hour, Per::Grid, "", "The hour"),
    ("minute_of_hour", Field::Minute, Per::Grid, "", "The minute"),
    ("day_of_week", Field::Weekday, Per::Grid, "", "0 on Monday"),
    ("gen_p", Field::GenP, Per::Generator, "MW", "Active generation"),
    ("gen_q", Field::GenQ, Per::Generator, "MVAr", "Reactive generation"),
    ("gen_v", Field::GenV, Per::Generator, "kV", "The voltage at each generator"),
    ("load_p", Field::LoadP, Per::Load, "MW", "Active load"),
    ("load_q", Field::LoadQ, Per::Load, "MVAr", "Reactive load"),
    ("load_v", Field::LoadV, Per::Load, "kV", "The voltage at each load"),
    ("p_or", Field::LineP(0), Per::Line, "MW", "Active power into each line at its origin"),
    ("q_or", Field::LineQ(0), Per::Line, "MVAr", "Reactive power into each line at its origin"),
    ("v_or", Field::LineV(0), Per::Line, "kV", "The voltage at each line's origin"),
    ("a_or", Field::LineA(0), Per::Line, "A", "The current at each line's origin"),
    ("p_ex", Field::LineP(1), Per::Line, "MW", "Active power into each line at its extremity"),
    ("q_ex", Field::LineQ(1), Per::Line, "MVAr", "Reactive power into each line at its extremity"),
    ("v_ex", Field::LineV(1), Per::Line, "kV", "The voltage at each line's extremity"),
    ("a_ex", Field::LineA(1), Per::Line, "A", "The current at each line's extremity"),
    ("rho", Field::Rho, Per::Line, "", "The current at the origin over the thermal limit"),
    ("line_status", Field::LineStatus, Per::Line, "", "1 if closed, 0 if open"),
    ("timestep_overflow", Field::Overflow, Per::Line, "steps", "How long it has been overloaded"),
    ("topo_vect", Field::Topology, Per::Position, "", "Busbar 1 or 2, or -1 if disconnected"),
    ("time_before_cooldown_line", Field::LineCooldown, Per::Line, "steps", "Until it may be switched"),
    ("time_before_cooldown_sub", Field::SubstationCooldown, Per::Substation, "steps", "Until it may be switched"),
    ("time_next_maintenance", Field::NextMaintenance, Per::Line, "steps", "0 during maintenance, -1 if none is planned"),
    ("duration_next_maintenance", Field::MaintenanceDuration, Per::Line, "steps", "Its length, or what remains of it"),
    ("theta_or", Field::LineAngle(0), Per::Line, "°", "The voltage angle at each line's origin"),
    ("theta_ex", Field::LineAngle(1), Per::Line, "°", "The voltage angle at each line's extremity"),
    ("illegal", Field::Illegal, Per::Grid, "", "1 if the rules forbade the action"),
    ("ambiguous", Field::Ambiguous, Per::Grid, "", "1 if the action contradicted itself, or asked too much of a unit"),
    ("danger", Field::Danger, Per::Grid, "", "1 if a line has reached its `danger_rho`"),
    ("blackout", Field::Blackout, Per::Grid, "", "1 if the game is over"),
    ("blackout_cause", Field::BlackoutCause, Per::Grid, "", "0 none, 1 load_disconnected, 2 generator_disconnected, 3 islanded, 4 diverged, 5 storage_disconnected, 6 infeasible_dispatch"),
    ("total_generation", Field::Generation, Per::Grid, "MW", "The sum of `gen_p`"),
    ("total_load", Field::Load, Per::Grid, "MW", "The sum of `load_p`"),
    ("price", Field::Price, Per::Grid, "", "The highest marginal cost among running generators; 0 if costs are unknown"),
    ("cost", Field::Cost, Per::Grid, "", "Losses times price, as the score counts them; 1 at a blackout"),
    ("topology_distance", Field::Distance, Per::Grid, "", "Elements on busbar 2, plus open lines"),
    ("rows_left", Field::RowsLeft, Per::Grid, "steps", "The rows that remain in the chronic"),
    ("losses", Field::Losses, Per::Grid, "MW", "Generation less load"),
    ("supplied", Field::Supplied, Per::Grid, "", "1 unless the game is over"),
    ("switched", Field::Switched, Per::Grid, "", "1 if the action gave orders, and they were carried out"),
    ("refused", Field::Refused, Per::Grid, "", "1 if the action was illegal or ambiguous"),
    ("attacked", Field::Attacked, Per::Line, "", "1 if the opponent holds it open"),
    ("timestep_protection_engaged", Field::Protection, Per::Line, "steps", "How long its protection has been counting"),
    ("current_step", Field::Step, Per::Grid, "", "The row of the chronic"),
    ("max_step", Field::Steps, Per::Grid, "", "The chronic's last row"),
    ("delta_time", Field::StepMinutes, Per::Grid, "min", "The length of a step"),
    ("gen_theta", Field::Angle(Kind::Generator), Per::Generator, "°", "The voltage angle at each generator"),
    ("load_theta", Field::Angle(Kind::Load), Per::Load, "°", "The voltage angle at each load"),
    ("storage_theta", Field::Angle(Kind::Storage), Per::Storage, "°", "The voltage angle at each storage unit"),
    ("_shunt_p", Field::Shunt(ShuntField::P), Per::Shunt, "MW", "Active power into each shunt"),
    ("_shunt_q", Field::Shunt(ShuntField::Q), Per::Shunt, "MVAr", "Reactive power into each shunt"),
    ("_shunt_v", Field::Shunt(ShuntField::V), Per::Shunt, "kV", "The voltage at each shunt"),
    ("_shunt_bus", Field::Shunt(ShuntField::Busbar), Per::Shunt, "", "Busbar 1, or -1 if out of service"),
    ("target_dispatch", Field::Power(PowerField::Target), Per::Generator, "MW", "The redispatch that has been ordered"),
    ("actual_dispatch", Field::Power(PowerField::Actual), Per::Generator, "MW", "What is added to its schedule"),
    ("storage_charge", Field::Power(PowerField::Charge), Per::Storage, "MWh", "The energy that it holds"),
    ("storage_power_target", Field::Power(PowerField::StorageOrder), Per::Storage, "MW", "Its order; positive charges"),
    ("storage_power", Field::Power(PowerField::StoragePower), Per::Storage, "MW", "What it draws"),
    ("gen_p_before_curtail", Field::Power(PowerField::BeforeCurtailment), Per::Generator, "MW", "What a renewable generator could give"),
    ("curtailment", Field::Power(PowerField::Curtailment), Per::Generator, "", "What is cut, over its capacity"),
    ("curtailment_limit", Field::Power(PowerField::Limit), Per::Generator, "", "The share of its capacity that it may give"),
    ("curtailment_limit_effective", Field::Power(PowerField::EffectiveLimit), Per::Generator, "", "The share that it gives if it is cut, and otherwise its limit"),
    ("gen_margin_up", Field::Power(PowerField::MarginUp), Per::Generator, "MW", "How far it can rise in a step"),
    ("gen_margin_down", Field::Power(PowerField::MarginDown), Per::Generator, "MW", "How far it can fall in a step"),
    ("gen_p_delta", Field::Power(PowerField::Delta), Per::Generator, "MW", "What it gives beyond its set-point"),
    ("is_alarm_illegal", Field::Warning(WarningField::AlarmRefused), Per::Grid, "", "1 if the alarm was beyond the budget"),
    ("time_since_last_alarm", Field::Warning(WarningField::SinceAlarm), Per::Grid, "steps", "-1 before the first"),
    ("last_alarm", Field::Warning(WarningField::LastAlarm), Per::Zone, "", "The row of each zone's last alarm, or -1"),
    ("attention_budget", Field::Warning(WarningField::Budget), Per::Grid, "", "What is left for alarms"),
    ("was_alarm_used_after_game_over", Field::Warning(WarningField::AlarmUsed), Per::Grid, "", "1 if an alarm foretold the blackout"),
    ("alarm_reward", Field::Warning(WarningField::AlarmReward), Per::Grid, "", "What the best alarm earns at a blackout; 0 if none foretold it"),
    ("active_alert", Field::Warning(WarningField::ActiveAlert), Per::Alertable, "", "1 if the action raised an alert for it"),
    ("attack_under_alert", Field::Warning(WarningField::AttackUnderAlert), Per::Alertable, "", "For a recent attack, 1 if it was alerted and -1 if not"),
    ("time_since_last_alert", Field::Warning(WarningField::SinceAlert), Per::Alertable, "steps", "-1 before the first"),
    ("alert_duration", Field::Warning(WarningField::AlertDuration), Per::Alertable, "steps", "How long its alert has been raised"),
    ("total_number_of_alert", Field::Warning(WarningField::AlertCount), Per::Alerts, "", "The alerts of the episode so far"),
    ("time_since_last_attack", Field::Warning(WarningField::SinceAttack), Per::Alertable, "steps", "Since an attack on it began; -1 before the first"),
    ("was_alert_used_after_attack", Field::Warning(WarningField::AlertUsed), Per::Alertable, "", "For an attack judged now, 1 if the agent was right and -1 if not"),
    ("alert_reward", Field::Warning(WarningField::AlertReward), Per::Alerts, "", "What the attacks judged in this step earn"),
];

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
    for (name, _, per, unit, about) in SIGNALS {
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

/// All that signals are found from.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub world: &'a World,
    pub scene: Scene<'a>,
    pub game: &'a Game,
    /// As scheduled, before any curtailment or redispatch.
    pub row: Injections<'a>,
    pub warnings: &'a Warnings,
}

/// Writes the signals that someone reads.
#[derive(Clone)]
pub(crate) struct Publisher(Vec<(Field, Signal)>);

impl Publisher {
    pub fn new(schema: &Schema, is_wanted: impl Fn(Signal) -> bool) -> Self {
        let all = schema.signals().filter_map(|(signal, info)| {
            Some((SIGNALS.iter().find(|row| row.0 == info.name)?.1, signal))
        });
        Self(all.filter(|&(_, signal)| is_wanted(signal)).collect())
    }

    pub fn publish(&self, view: &View, frame: &mut Frame) {
        let is_over = view.game.state.blackout.is_some();
        for &(field, signal) in &self.0 {
            match is_over.then(|| field.at_blackout()).flatten() {
                Some(filler) => frame[signal].fill(filler),
                None => field.write(view, &mut frame[signal]),
            }
        }
    }
}

impl Field {
    /// What every element is once the game is over, unless the signal still has a meaning.
    fn at_blackout(self) -> Option<f64> {
        use WarningField::*;
        match self {
            Self::Year | Self::Month | Self::Day | Self::Hour | Self::Minute | Self::Weekday => {
                None
            }
            Self::Illegal | Self::Ambiguous | Self::Blackout | Self::BlackoutCause => None,
            Self::Cost | Self::Distance | Self::RowsLeft | Self::Switched | Self::Refused => None,
            Self::Attacked | Self::Step | Self::Steps | Self::StepMinutes => None,
            Self::Warning(AlarmUsed | AlarmReward | AlertUsed | AlertReward) => None,
            Self::Warning(SinceAlarm | SinceAttack) | Self::Shunt(ShuntField::Busbar) => Some(-1.0),
            Self::Power(PowerField::Limit | PowerField::EffectiveLimit) => Some(1.0),
            Self::Topology | Self::NextMaintenance => Some(-1.0),
            _ => Some(0.0),
        }
    }

    fn write(self, view: &View, out: &mut [f64]) {
        let View { world, scene, game, row, .. } = *view;
        let (Scene { grid, chronic, .. }, Game { state, solver, .. }) = (scene, game);
        let time = || chronic.time(state.row);
        let kv = |&position: &usize| solver.voltage(position).norm_sqr().sqrt() * grid.kv(position);
        let lines = grid.lines.iter();
        match self {
            Self::Year => fill(out, [time().year()]),
            Self::Month => fill(out, [time().month()]),
            Self::Day => fill(out, [time().day()]),
            Self::Hour => fill(out, [time().hour()]),
            Self::Minute => fill(out, [time().minute()]),
            Self::Weekday => fill(out, [time().weekday().num_days_from_monday()]),
            Self::GenP => out.copy_from_slice(&game.gen_p),
            Self::GenQ => fill(out, (0..game.gen_p.len()).map(|id| reactive_share(game, grid, id))),
            Self::GenV => fill(out, grid.generator_positions.iter().map(kv)),
            Self::LoadP => fill(out, row.load_p.iter().copied()),
            Self::LoadQ => fill(out, row.load_q.iter().copied()),
            Self::LoadV => fill(out, grid.load_positions.iter().map(kv)),
            Self::LineP(end) => fill(out, lines.map(|line| line_power(game, grid, line, end).re)),
            Self::LineQ(end) => fill(out, lines.map(|line| line_power(game, grid, line, end).im)),
            Self::LineV(end) => fill(out, lines.map(|line| kv(&line.positions[end]))),
            Self::LineA(end) => {
                fill(
                    out,
                    lines.map(|l| solver.current(l, end).norm_sqr().sqrt() * l.base_amps[end]),
                );
            }
            Self::LineAngle(end) => {
                fill(out, lines.map(|line| solver.voltage(line.positions[end]).arg().to_degrees()));
            }
            Self::Rho => out.copy_from_slice(&state.rho),
            Self::LineStatus => {
                fill(out, lines.map(|line| state.topology[line.positions[0]] != OPEN))
            }
            Self::Overflow => fill(out, state.overflow.iter().copied()),
            Self::Topology => fill(out, state.topology.iter().copied()),
            Self::LineCooldown => fill(out, state.line_cooldown.iter().copied()),
            Self::SubstationCooldown => fill(out, state.substation_cooldown.iter().copied()),
            Self::NextMaintenance => {
                out.fill(-1.0);
                for (line, rows) in scene.maintenance.upcoming(state.row) {
                    out[line] = rows.start.saturating_sub(state.row) as f64;
                }
            }
            Self::MaintenanceDuration => {
                out.fill(0.0);
                for (line, rows) in scene.maintenance.upcoming(state.row) {
                    out[line] = (rows.end - rows.start.max(state.row)) as f64;
                }
            }
            Self::Illegal => fill(out, [game.verdict == Verdict::Illegal]),
            Self::Ambiguous => fill(out, [game.verdict == Verdict::Ambiguous]),
            Self::Danger => fill(out, [world.in_danger(&state.rho)]),
            Self::Blackout => fill(out, [state.blackout.is_some()]),
            Self::BlackoutCause => fill(out, [state.blackout.map_or(0, |cause| cause as u8)]),
            Self::Generation => fill(out, [game.balance.generation]),
            Self::Load => fill(out, [game.balance.load]),
            Self::Price => fill(out, [game.balance.price]),
            Self::Cost => fill(out, [game.cost()]),
            Self::Distance => {
                let moved = state.topology.iter().filter(|&&busbar| busbar == 2).count();
                let open = lines.filter(|line| state.topology[line.positions[0]] == OPEN).count();
                fill(out, [(moved + open) as f64]);
            }
            Self::Losses => fill(out, [game.balance.losses()]),
            Self::Attacked => {
                out.fill(0.0);
                game.attacked().iter().for_each(|attack| out[attack.0] = 1.0);
            }
            Self::Protection => fill(out, state.protection.iter().copied()),
            Self::Step => fill(out, [state.row as f64]),
            Self::Steps => fill(out, [(chronic.rows - 1) as f64]),
            Self::StepMinutes => fill(out, [chronic.interval_minutes]),
            Self::Angle(kind) => {
                let positions = match kind {
                    Kind::Generator => &grid.generator_positions,
                    Kind::Load => &grid.load_positions,
                    _ => &grid.storage_positions,
                };
                fill(out, positions.iter().map(|&at| solver.voltage(at).arg().to_degrees()));
            }
            Self::Shunt(field) => field.write(view, out),
            Self::Power(field) => field.write(view, out),
            Self::Warning(field) => field.write(view, out),
            Self::Supplied => fill(out, [true]),
            Self::Switched => fill(out, [game.switched]),
            Self::Refused => fill(out, [game.verdict != Verdict::Legal]),
            Self::RowsLeft => fill(out, [(chronic.rows - 1 - state.row) as f64]),
        }
    }
}

fn fill(out: &mut [f64], values: impl IntoIterator<Item = impl Into<f64>>) {
    out.iter_mut().zip(values).for_each(|(slot, value)| *slot = value.into());
}

/// MW and MVAr into a line at one end.
#[inline]
pub(crate) fn line_power(game: &Game, grid: &Grid, line: &Branch, end: usize) -> Complex64 {
    let current = game.solver.current(line, end);
    game.solver.voltage(line.positions[end]) * current.conj() * grid.plate.base_mva
}

/// The generators of one busbar sit at the same fraction of their reactive ranges.
fn reactive_share(game: &Game, grid: &Grid, generator: usize) -> f64 {
    const UNLIMITED: [f64; 2] = [-1e9, 1e9];
    let (position, topology) = (grid.generator_positions[generator], &game.state.topology);
    let total = game.solver.unscheduled(position).im * grid.plate.base_mva;
    let range = |id: usize| grid.plate.generators[id].mvar_range.unwrap_or(UNLIMITED);
    let (mut count, mut floor, mut width) = (0.0, 0.0, 0.0);
    for other in grid.substations[grid.elements[position].substation].clone() {
        if grid.elements[other].kind == Kind::Generator && topology[other] == topology[position] {
            let [low, high] = range(grid.elements[other].id);
            (count, floor, width) = (count + 1.0, floor + low, width + high - low);
        }
    }
    let [low, high] = range(generator);
    if count == 1.0 || width == 0.0 {
        total / count
    } else {
        low + (total - floor) / width * (high - low)
    }
}

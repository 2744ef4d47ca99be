//! The signals and constants that the env publishes.

use chrono::{Datelike, Timelike};
use num_complex::Complex64;
use rlgrid_core::{Frame, Schema, Signal, SignalInfo};

use crate::chronic::Injections;
use crate::game::{Game, Scene};
use crate::grid::{Branch, Grid, Kind};
use crate::switching::{OPEN, Verdict};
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
}

/// How many of [`SIGNALS`] make up Grid2Op's observation, in its order.
const OBSERVED: usize = 28;

/// Checkpoints hold the whole buffer, so new signals go at the end.
#[rustfmt::skip]
const SIGNALS: [(&str, Field, Per, &str, &str); 45] = [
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
    ("ambiguous", Field::Ambiguous, Per::Grid, "", "1 if the action both opened and closed a line"),
    ("danger", Field::Danger, Per::Grid, "", "1 if a line has reached its `danger_rho`"),
    ("blackout", Field::Blackout, Per::Grid, "", "1 if the game is over"),
    ("blackout_cause", Field::BlackoutCause, Per::Grid, "", "0 none, 1 load_disconnected, 2 generator_disconnected, 3 islanded, 4 diverged"),
    ("total_generation", Field::Generation, Per::Grid, "MW", "The sum of `gen_p`"),
    ("total_load", Field::Load, Per::Grid, "MW", "The sum of `load_p`"),
    ("price", Field::Price, Per::Grid, "", "The highest marginal cost among running generators"),
    ("cost", Field::Cost, Per::Grid, "", "Losses times price, as the score counts them; 1 at a blackout"),
    ("topology_distance", Field::Distance, Per::Grid, "", "Elements on busbar 2, plus open lines"),
    ("rows_left", Field::RowsLeft, Per::Grid, "steps", "The rows that remain in the chronic"),
    ("losses", Field::Losses, Per::Grid, "MW", "Generation less load"),
    ("supplied", Field::Supplied, Per::Grid, "", "1 unless the game is over"),
    ("switched", Field::Switched, Per::Grid, "", "1 if the action gave orders, and they were carried out"),
    ("refused", Field::Refused, Per::Grid, "", "1 if the action was illegal or ambiguous"),
];

/// The signals of Grid2Op's observation vector.
pub(crate) fn observed() -> impl Iterator<Item = &'static str> {
    SIGNALS[..OBSERVED].iter().map(|signal| signal.0)
}

pub(crate) fn schema(world: &World) -> Schema {
    let grid = &world.grid;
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
        };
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
    schema.add_constant("gen_cost", generators.iter().map(|unit| unit.marginal_cost));
    schema.add_constant("power_mean", world.survey.mean.iter().copied());
    schema.add_constant("power_std", world.survey.deviation.iter().copied());
    schema
}

/// Writes the signals that someone reads.
#[derive(Clone)]
pub(crate) struct Publisher(Vec<(Field, Signal)>);

impl Publisher {
    pub fn new(schema: &Schema, is_wanted: impl Fn(Signal) -> bool) -> Self {
        let all = SIGNALS.iter().zip(schema.signals()).map(|(row, (signal, _))| (row.1, signal));
        Self(all.filter(|&(_, signal)| is_wanted(signal)).collect())
    }

    pub fn publish(
        &self,
        world: &World,
        scene: Scene,
        game: &Game,
        row: Injections,
        frame: &mut Frame,
    ) {
        for &(field, signal) in &self.0 {
            match field.at_blackout().filter(|_| game.state.blackout.is_some()) {
                Some(filler) => frame[signal].fill(filler),
                None => field.write(world, scene, game, row, &mut frame[signal]),
            }
        }
    }
}

impl Field {
    /// What every element is once the game is over, unless the signal still has a meaning.
    fn at_blackout(self) -> Option<f64> {
        match self {
            Self::Year | Self::Month | Self::Day | Self::Hour | Self::Minute | Self::Weekday => {
                None
            }
            Self::Illegal | Self::Ambiguous | Self::Blackout | Self::BlackoutCause => None,
            Self::Cost | Self::Distance | Self::RowsLeft | Self::Switched | Self::Refused => None,
            Self::Topology | Self::NextMaintenance => Some(-1.0),
            _ => Some(0.0),
        }
    }

    fn write(self, world: &World, scene: Scene, game: &Game, row: Injections, out: &mut [f64]) {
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

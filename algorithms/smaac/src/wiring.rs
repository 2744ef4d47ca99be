//! What SMAAC reads of an env: the grid's shape from constants, and its state from signals.

use std::ops::Range;

use rlgrid_core::{Error, Result, Schema, Signal, Signals, TaskSpec, require};

use crate::config::SmaacConfig;

pub(crate) const SIGNALS: [&str; 6] = [
    "topo_vect",
    "rho",
    "time_before_cooldown_line",
    "time_before_cooldown_sub",
    "time_next_maintenance",
    "danger",
];

/// A substation that goals may change.
#[derive(Clone, Debug)]
pub(crate) struct Substation {
    pub id: usize,
    /// Its part of `topo_vect`.
    pub positions: Range<usize>,
    /// Its part of a goal, which has a number for each element but the first.
    pub goals: Range<usize>,
}

#[derive(Clone, Debug)]
pub(crate) struct Grid {
    /// The substation of each position.
    pub substation_at: Vec<usize>,
    /// The line that ends at each position; `None` for a generator or a load.
    pub line_at: Vec<Option<usize>>,
    /// The positions of each line's ends.
    pub lines: Vec<[usize; 2]>,
    /// For each position, those of its substation, and the far end of its line.
    pub neighbours: Vec<Vec<usize>>,
    pub controlled: Vec<Substation>,
}

impl Grid {
    pub fn new(
        substation_at: Vec<usize>,
        lines: Vec<[usize; 2]>,
        [fewest, most]: [usize; 2],
    ) -> Self {
        let mut line_at = vec![None; substation_at.len()];
        for (line, ends) in lines.iter().enumerate() {
            ends.iter().for_each(|&position| line_at[position] = Some(line));
        }
        let (mut controlled, mut position, mut goal) = (Vec::new(), 0, 0);
        let mut neighbours = Vec::new();
        for elements in substation_at.chunk_by(|a, b| a == b) {
            let size = elements.len();
            neighbours.resize(position + size, Vec::from_iter(position..position + size));
            if (fewest.max(2)..=most).contains(&size) {
                let (positions, goals) = (position..position + size, goal..goal + size - 1);
                controlled.push(Substation { id: elements[0], positions, goals });
                goal += size - 1;
            }
            position += size;
        }
        for &[a, b] in lines.iter().filter(|&&[a, b]| substation_at[a] != substation_at[b]) {
            neighbours[a].push(b);
            neighbours[b].push(a);
        }
        Self { substation_at, line_at, lines, neighbours, controlled }
    }

    pub fn positions(&self) -> usize {
        self.substation_at.len()
    }

    pub fn goal_len(&self) -> usize {
        self.controlled.last().map_or(0, |last| last.goals.end)
    }
}

/// The switchgear and loading at one step.
#[derive(Clone, Copy, Debug)]
pub(crate) struct State<'a> {
    /// Busbar 1 or 2 at each position, or -1.
    pub busbars: &'a [f64],
    pub rho: &'a [f64],
    pub line_cooldowns: &'a [f64],
    pub substation_cooldowns: &'a [f64],
    /// 0 for a line that is in maintenance now.
    pub next_maintenance: &'a [f64],
    pub danger: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Wiring {
    pub grid: Grid,
    /// Per node. An observation is each node's features, then each node's busbar less one.
    pub features: usize,
    signals: Vec<Signal>,
    signal_width: usize,
}

impl Wiring {
    pub fn new(config: &SmaacConfig, task: &TaskSpec) -> Result<Self> {
        config.validate()?;
        let schema = &task.env.schema;
        let unfit = |error: Error| error.context("`smaac` needs a topology env");
        let signals = SIGNALS
            .iter()
            .map(|name| Ok(schema.find(name)?.0))
            .collect::<Result<Vec<_>>>()
            .map_err(unfit)?;
        let (positions, lines, substations) =
            (signals[0].width(), signals[1].width(), signals[3].width());
        let substation_at =
            indices(schema, "position_substation", positions, substations).map_err(unfit)?;
        let origins = indices(schema, "line_or_position", lines, positions).map_err(unfit)?;
        let extremities = indices(schema, "line_ex_position", lines, positions).map_err(unfit)?;
        let ends = origins.into_iter().zip(extremities).map(Into::into).collect();
        let grid = Grid::new(substation_at, ends, config.substation_sizes);
        require!(
            !grid.controlled.is_empty(),
            "no substation has the size that `algo.substation_sizes` {:?} asks for",
            config.substation_sizes
        );

        let direct = std::iter::repeat_n(&4, positions).chain(std::iter::repeat_n(&3, lines));
        require!(
            task.env.actions.branches().iter().eq(direct),
            "`smaac` needs --set env.actions=direct"
        );
        let width = task.observations.width();
        require!(width > positions && width.is_multiple_of(positions), "`smaac` needs --obs graph");
        Ok(Self { grid, features: width / positions - 1, signals, signal_width: schema.width() })
    }

    #[cfg(test)]
    pub fn of_grid(grid: Grid, features: usize) -> Self {
        Self { grid, features, signals: Vec::new(), signal_width: 0 }
    }

    pub fn observation_len(&self) -> usize {
        self.grid.positions() * (self.features + 1)
    }

    pub fn state<'a>(&self, signals: Signals<'a>) -> Result<State<'a>> {
        let buffer = signals.buffer();
        require!(
            buffer.len() >= self.signal_width,
            "`smaac` acts on an env's signals, and was given none"
        );
        let read = |at: usize| &buffer[self.signals[at].range()];
        Ok(State {
            busbars: read(0),
            rho: read(1),
            line_cooldowns: read(2),
            substation_cooldowns: read(3),
            next_maintenance: read(4),
            danger: read(5)[0] != 0.0,
        })
    }
}

/// A constant of `len` indices below `bound`.
fn indices(schema: &Schema, name: &str, len: usize, bound: usize) -> Result<Vec<usize>> {
    let values: Vec<usize> = schema.constant(name)?.iter().map(|&value| value as usize).collect();
    let fits = values.len() == len && values.iter().all(|&value| value < bound);
    require!(fits, "the constant `{name}` does not fit the signals");
    Ok(values)
}

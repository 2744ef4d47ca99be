//! An operator's orders for one step, and whether the rules allow them.

use rlgrid_core::{Action, Space};

use crate::dispatch::Dispatch;
use crate::game::State;
use crate::grid::{Grid, Kind};
use crate::rules::{ActionClass, OrderKind, Rules};

/// In `topo_vect` and in orders: disconnected.
pub(crate) const OPEN: i8 = -1;

/// What the rules say of some orders. All but legal ones are replaced by doing nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Legality {
    #[default]
    Legal,
    Illegal,
    /// They contradict each other, or ask what the equipment can never do.
    Ambiguous,
}

/// No list names an element twice.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Orders {
    /// Positions in ascending order, each with busbar 1, 2 or [`OPEN`].
    pub busbars: Vec<(usize, i8)>,
    /// Lines, each with whether to close it.
    pub lines: Vec<(usize, bool)>,
    /// Positions that change to their other busbar.
    pub swaps: Vec<usize>,
    /// Lines that open if they are closed, and close if they are open.
    pub toggles: Vec<usize>,
    /// Generators, each with the MW to add to its target.
    pub redispatch: Vec<(usize, f64)>,
    /// Storage units, each with the MW to charge.
    pub storage: Vec<(usize, f64)>,
    /// Generators, each with its new limit as a share of its capacity.
    pub curtail: Vec<(usize, f64)>,
    /// Zones.
    pub alarms: Vec<usize>,
    /// Places among the lines that may be attacked.
    pub alerts: Vec<usize>,
}

/// The lines and substations that some orders touch.
#[derive(Clone, Debug, Default)]
pub(crate) struct Impact {
    pub lines: Vec<usize>,
    pub substations: Vec<usize>,
}

impl Impact {
    fn clear(&mut self) {
        self.lines.clear();
        self.substations.clear();
    }

    /// Whether no area has more switched than one step allows.
    fn is_within_limits(&self, grid: &Grid, rules: &Rules) -> bool {
        fn at_most(limit: u32, areas: impl ExactSizeIterator<Item = usize> + Clone) -> bool {
            let fits = |area| areas.clone().filter(|&a| a == area).count() <= limit as usize;
            areas.len() <= limit as usize || areas.clone().all(fits)
        }
        let origin = |&line: &usize| grid.areas[grid.lines[line].substations[0]];
        at_most(rules.max_line_status_changed, self.lines.iter().map(origin))
            && at_most(rules.max_sub_changed, self.substations.iter().map(|&at| grid.areas[at]))
    }

    fn has_cooled(&self, state: &State) -> bool {
        self.lines.iter().all(|&line| state.line_cooldown[line] == 0)
            && self.substations.iter().all(|&at| state.substation_cooldown[at] == 0)
    }
}

impl Orders {
    pub const NOTHING: &Self = &Self {
        busbars: Vec::new(),
        lines: Vec::new(),
        swaps: Vec::new(),
        toggles: Vec::new(),
        redispatch: Vec::new(),
        storage: Vec::new(),
        curtail: Vec::new(),
        alarms: Vec::new(),
        alerts: Vec::new(),
    };

    /// A branch per position (leave, busbar 1, busbar 2, disconnect), then one per line (leave,
    /// close, open).
    pub fn direct_space(grid: &Grid) -> Space {
        Space::MultiDiscrete([vec![4; grid.elements.len()], vec![3; grid.lines.len()]].concat())
    }

    /// Whether they leave the grid alone, whatever alarms and alerts they raise.
    pub fn is_empty(&self) -> bool {
        !self.switches() && !self.moves_power()
    }

    fn switches(&self) -> bool {
        self.busbars.len() + self.lines.len() + self.swaps.len() + self.toggles.len() > 0
    }

    pub fn moves_power(&self) -> bool {
        self.redispatch.len() + self.storage.len() + self.curtail.len() > 0
    }

    /// Becomes a copy, in the memory that it has.
    pub fn set(&mut self, other: &Self) {
        self.busbars.clone_from(&other.busbars);
        self.lines.clone_from(&other.lines);
        self.swaps.clone_from(&other.swaps);
        self.toggles.clone_from(&other.toggles);
        self.redispatch.clone_from(&other.redispatch);
        self.storage.clone_from(&other.storage);
        self.curtail.clone_from(&other.curtail);
        self.alarms.clone_from(&other.alarms);
        self.alerts.clone_from(&other.alerts);
    }

    pub fn clear(&mut self) {
        self.set(Self::NOTHING);
    }

    /// Becomes an action of [`direct_space`](Self::direct_space), less the kinds of order that the
    /// action class lacks.
    pub fn set_direct(&mut self, grid: &Grid, class: ActionClass, action: Action) {
        self.clear();
        let (positions, lines) = action.values().split_at(grid.elements.len());
        if class.allows(OrderKind::SetBus) {
            let orders = positions.iter().enumerate().filter(|(_, choice)| **choice != 0.0);
            let busbar = |choice: f64| if choice == 3.0 { OPEN } else { choice as i8 };
            self.busbars.extend(orders.map(|(at, &choice)| (at, busbar(choice))));
        }
        if class.allows(OrderKind::SetLineStatus) {
            let orders = lines.iter().enumerate().filter(|(_, choice)| **choice != 0.0);
            self.lines.extend(orders.map(|(line, &choice)| (line, choice == 1.0)));
        }
    }

    /// The inverse of [`set_direct`](Self::set_direct).
    pub fn write_direct(&self, grid: &Grid, action: &mut [f64]) {
        action.fill(0.0);
        for &(position, to) in &self.busbars {
            action[position] = if to == OPEN { 3.0 } else { to.into() };
        }
        for &(line, close) in &self.lines {
            action[grid.elements.len() + line] = if close { 1.0 } else { 2.0 };
        }
    }

    /// Becomes the order to close one line, or to do nothing.
    pub fn set_closing(&mut self, line: Option<usize>) {
        self.clear();
        self.lines.extend(line.map(|line| (line, true)));
    }

    /// What is ordered for a position; 0 if nothing.
    fn busbar(&self, position: usize) -> i8 {
        let found = self.busbars.binary_search_by_key(&position, |order| order.0);
        found.map_or(0, |at| self.busbars[at].1)
    }

    fn sets_line(&self, line: usize) -> bool {
        self.lines.iter().any(|order| order.0 == line)
    }

    /// Leaves `impact` empty unless the orders are legal in `state`.
    pub fn legality(
        &self,
        grid: &Grid,
        rules: &Rules,
        (state, dispatch): (&State, &Dispatch),
        impact: &mut Impact,
    ) -> Legality {
        impact.clear();
        if self.is_empty() {
            return Legality::Legal;
        }
        if self.is_ambiguous(grid, rules.action_class) {
            return Legality::Ambiguous;
        }
        self.find_impact(grid, state, impact);
        let checks = rules.checks;
        let legal = (!checks.limits || impact.is_within_limits(grid, rules))
            && (!checks.cooldowns || impact.has_cooled(state))
            && (!checks.storage || self.reaches_storage(grid, state))
            && self.knows_busbars(grid, state)
            && dispatch.admits(grid, self);
        if legal {
            return Legality::Legal;
        }
        impact.clear();
        Legality::Illegal
    }

    pub fn is_ambiguous(&self, grid: &Grid, class: ActionClass) -> bool {
        let line_at = |position: usize| grid.elements[position].line();
        let opposed = |line: usize, close: bool| {
            let ends = grid.lines[line].positions.map(|position| self.busbar(position));
            ends.iter().any(|&order| order != 0 && (order != OPEN) != close)
        };
        let is_fixed = |position: usize| {
            grid.elements[position].kind == Kind::Storage && !class.allows(OrderKind::SetStorage)
        };
        self.lines.iter().any(|&(line, close)| opposed(line, close))
            || self.busbars.iter().any(|&(position, order)| {
                line_at(position).is_some_and(|line| opposed(line, order != OPEN))
                    || (order != OPEN && is_fixed(position))
            })
            || self.toggles.iter().any(|&line| self.sets_line(line))
            || self.swaps.iter().any(|&position| {
                self.busbar(position) != 0
                    || is_fixed(position)
                    || line_at(position).is_some_and(|line| self.sets_line(line))
            })
            || self.exceeds_equipment(grid)
    }

    fn exceeds_equipment(&self, grid: &Grid) -> bool {
        // In Grid2Op's precision, so that an order of exactly the ramp is within it.
        let within =
            |mw: f64, down: f64, up: f64| (-down as f32..=up as f32).contains(&(mw as f32));
        let (generators, units) = (&grid.plate.generators, &grid.plate.storage);
        !(self.redispatch.iter().all(|&(id, mw)| {
            let unit = &generators[id];
            !unit.is_renewable() && within(mw, unit.ramp_down, unit.ramp_up)
        }) && self
            .storage
            .iter()
            .all(|&(id, mw)| within(mw, units[id].max_discharge_mw, units[id].max_charge_mw))
            && self
                .curtail
                .iter()
                .all(|&(id, share)| generators[id].is_renewable() && (0.0..=1.0).contains(&share)))
    }

    /// Whether every storage unit that has an order is connected, or is being connected.
    fn reaches_storage(&self, grid: &Grid, state: &State) -> bool {
        self.storage.iter().map(|order| grid.storage_positions[order.0]).all(|position| {
            state.topology[position] != OPEN
                || self.busbar(position) > 0
                || self.swaps.contains(&position)
        })
    }

    /// A line that has never been closed has no busbars to return to, so they must be named.
    fn knows_busbars(&self, grid: &Grid, state: &State) -> bool {
        let closed = self.lines.iter().filter(|order| order.1).map(|order| order.0);
        let mut ends =
            closed.chain(self.toggles.iter().copied()).flat_map(|line| grid.lines[line].positions);
        ends.all(|position| state.last_busbar[position] != OPEN || self.busbar(position) > 0)
    }

    fn find_impact(&self, grid: &Grid, state: &State, impact: &mut Impact) {
        impact
            .lines
            .extend(self.lines.iter().map(|order| order.0).chain(self.toggles.iter().copied()));
        let moved = self.busbars.iter().map(|order| order.0).chain(self.swaps.iter().copied());
        for position in moved {
            let element = grid.elements[position];
            let was_open = state.topology[position] == OPEN;
            let switched = element.line().filter(|&line| {
                let ends = grid.lines[line].positions.map(|position| self.busbar(position));
                ends.iter().any(|&order| order != 0 && was_open != (order == OPEN))
                    || (was_open && (self.sets_line(line) || self.toggles.contains(&line)))
            });
            let (touched, id) = match switched {
                Some(line) => (&mut impact.lines, line),
                None => (&mut impact.substations, element.substation),
            };
            if !touched.contains(&id) {
                touched.push(id);
            }
        }
    }

    /// Carries out the switching of unambiguous orders.
    pub fn apply(&self, grid: &Grid, state: &mut State) {
        for &line in &self.toggles {
            state.set_line(grid, line, !state.is_closed(grid, line));
        }
        for &(line, close) in &self.lines {
            state.set_line(grid, line, close);
        }
        for &position in &self.swaps {
            let busbar = &mut state.topology[position];
            *busbar = if *busbar == OPEN { OPEN } else { 3 - *busbar };
        }
        for &(position, order) in &self.busbars {
            if let Some(line) = grid.elements[position].line() {
                let is_lost =
                    |&end: &usize| state.last_busbar[end] == OPEN && self.busbar(end) == 0;
                // A line that has never been closed stays open until both its busbars are known.
                if order != OPEN && grid.lines[line].positions.iter().any(is_lost) {
                    state.last_busbar[position] = order;
                    continue;
                }
                state.set_line(grid, line, order != OPEN);
            }
            state.topology[position] = order;
        }
    }
}

//! An operator's orders for one step, and whether the rules allow them.

use rlgrid_core::{Action, Space};

use crate::game::State;
use crate::grid::Grid;
use crate::rules::Rules;

/// In `topo_vect` and in orders: disconnected.
pub(crate) const OPEN: i8 = -1;

/// What the rules say of some orders. All but legal ones are replaced by doing nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Verdict {
    #[default]
    Legal,
    Illegal,
    /// They both open and close one line.
    Ambiguous,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Switching {
    /// Positions in ascending order, each with busbar 1, 2 or [`OPEN`].
    pub busbars: Vec<(usize, i8)>,
    /// Lines, each with whether to close it.
    pub lines: Vec<(usize, bool)>,
}

/// The lines and substations that some orders touch.
#[derive(Clone, Debug, Default)]
pub(crate) struct Impact {
    pub lines: Vec<usize>,
    pub substations: Vec<usize>,
}

impl Switching {
    pub const NOTHING: &Self = &Self { busbars: Vec::new(), lines: Vec::new() };

    /// A branch per position (leave, busbar 1, busbar 2, disconnect), then one per line (leave,
    /// close, open).
    pub fn direct_space(grid: &Grid) -> Space {
        Space::MultiDiscrete([vec![4; grid.elements.len()], vec![3; grid.lines.len()]].concat())
    }

    pub fn is_empty(&self) -> bool {
        self.busbars.is_empty() && self.lines.is_empty()
    }

    pub fn clear(&mut self) {
        self.busbars.clear();
        self.lines.clear();
    }

    /// Becomes an action of [`direct_space`](Self::direct_space).
    pub fn set_direct(&mut self, grid: &Grid, action: Action) {
        self.clear();
        let (positions, lines) = action.values().split_at(grid.elements.len());
        let orders = positions.iter().enumerate().filter(|(_, choice)| **choice != 0.0);
        self.busbars.extend(orders.map(|(at, &to)| (at, if to == 3.0 { OPEN } else { to as i8 })));
        let orders = lines.iter().enumerate().filter(|(_, choice)| **choice != 0.0);
        self.lines.extend(orders.map(|(line, &choice)| (line, choice == 1.0)));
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

    /// Judges the orders in `state`, and leaves `impact` empty unless they are legal.
    pub fn judge(&self, grid: &Grid, rules: &Rules, state: &State, impact: &mut Impact) -> Verdict {
        impact.lines.clear();
        impact.substations.clear();
        if self.is_ambiguous(grid) {
            return Verdict::Ambiguous;
        }
        self.find_impact(grid, state, impact);
        let legal = impact.lines.len() <= rules.max_line_status_changed as usize
            && impact.substations.len() <= rules.max_sub_changed as usize
            && impact.lines.iter().all(|&line| state.line_cooldown[line] == 0)
            && impact.substations.iter().all(|&at| state.substation_cooldown[at] == 0);
        if legal || rules.always_legal {
            return Verdict::Legal;
        }
        impact.lines.clear();
        impact.substations.clear();
        Verdict::Illegal
    }

    fn is_ambiguous(&self, grid: &Grid) -> bool {
        let opposed = |line: usize, close: bool| {
            let ends = grid.lines[line].positions.map(|position| self.busbar(position));
            ends.iter().any(|&order| order != 0 && (order != OPEN) != close)
        };
        self.lines.iter().any(|&(line, close)| opposed(line, close))
            || self.busbars.iter().any(|&(position, order)| {
                grid.elements[position].line().is_some_and(|line| opposed(line, order != OPEN))
            })
    }

    fn find_impact(&self, grid: &Grid, state: &State, impact: &mut Impact) {
        impact.lines.extend(self.lines.iter().map(|order| order.0));
        for &(position, order) in &self.busbars {
            let element = grid.elements[position];
            let was_open = state.topology[position] == OPEN;
            let switched = element.line().filter(|line| {
                was_open != (order == OPEN) || (was_open && self.lines.contains(&(*line, false)))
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

    /// Carries out unambiguous orders.
    pub fn apply(&self, grid: &Grid, state: &mut State) {
        for &(line, close) in &self.lines {
            state.set_line(grid, line, close);
        }
        for &(position, order) in &self.busbars {
            if let Some(line) = grid.elements[position].line() {
                state.set_line(grid, line, order != OPEN);
            }
            state.topology[position] = order;
        }
    }
}

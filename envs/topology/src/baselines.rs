//! The controllers that the env plays itself. They decide at every step, whatever the gate says.

use rlgrid_core::{Baseline, Error, Result};

use crate::game::{Game, Scene, State};
use crate::grid::Grid;
use crate::settings::Actions;
use crate::switching::{OPEN, Switching, Verdict};
use crate::unitary::set_layout;
use crate::world::World;

const DO_NOTHING: &str = "do-nothing";
const RECONNECT: &str = "reconnect";
const GREEDY: &str = "greedy";

/// The peak loading from which `greedy` searches.
const SEARCH_FROM_RHO: f64 = 0.9;
/// Outcomes closer than this are a tie, which the earlier action wins.
const TIE: f64 = 1e-7;

pub(crate) fn declare() -> Vec<Baseline> {
    let baselines = [
        (DO_NOTHING, "Never acts"),
        (RECONNECT, "Closes the first open line that may be closed"),
        (GREEDY, "From 90% loading, simulates every unitary action and takes the best"),
    ];
    baselines.map(|(name, about)| Baseline::new(name, about).teaching()).into()
}

/// What a baseline may decide.
#[derive(Clone, Copy)]
enum Move {
    /// Closes a line, or does nothing.
    Close(Option<usize>),
    Unitary(usize),
}

/// Decides in one state of a game.
pub(crate) struct Operator<'a> {
    pub world: &'a World,
    pub scene: Scene<'a>,
    pub game: &'a Game,
    /// Where actions are simulated.
    pub trial: &'a mut Game,
    pub orders: &'a mut Switching,
    pub simulations: u64,
}

impl Operator<'_> {
    /// Leaves the baseline's decision in `orders`.
    pub fn decide(&mut self, baseline: &str) -> Result<()> {
        let chosen = self.choose(baseline)?;
        self.write(chosen);
        Ok(())
    }

    /// Writes the baseline's decision as an action of the env's own space.
    pub fn suggest(&mut self, baseline: &str, action: &mut [f64]) -> Result<()> {
        let chosen = self.choose(baseline)?;
        match self.world.settings.actions {
            Actions::Direct => {
                self.write(chosen);
                self.orders.write_direct(self.scene.grid, action);
            }
            Actions::Unitary => action[0] = self.nearest_unitary(baseline, chosen) as f64,
        }
        Ok(())
    }

    fn searches(&self, baseline: &str) -> bool {
        baseline == GREEDY && self.game.state.peak_rho() >= SEARCH_FROM_RHO
    }

    fn choose(&mut self, baseline: &str) -> Result<Move> {
        let (world, state) = (self.world, &self.game.state);
        let mut closable = state.closable(&world.grid);
        Ok(match baseline {
            DO_NOTHING => Move::Close(None),
            GREEDY if self.searches(baseline) => {
                let closings = [None].into_iter().chain(closable.map(Some)).map(Move::Close);
                self.best(closings.chain(world.allowed(state).map(Move::Unitary)))
            }
            GREEDY | RECONNECT => Move::Close(closable.next()),
            _ => return Err(Error::unknown("baseline", baseline, [DO_NOTHING, RECONNECT, GREEDY])),
        })
    }

    /// No unitary action only closes a line, but one that keeps a substation as it is does that too.
    fn nearest_unitary(&mut self, baseline: &str, chosen: Move) -> usize {
        let (world, state) = (self.world, &self.game.state);
        let line = match chosen {
            Move::Unitary(action) => return action,
            Move::Close(line) => line,
        };
        if line == world.idle_closing(state) {
            return 0;
        }
        let mut same = None;
        if let Some(line) = line {
            same = world.allowed(state).find(|&action| {
                self.write(Move::Unitary(action));
                only_closes(self.orders, &world.grid, state, line)
            });
        }
        match same {
            None if self.searches(baseline) => {
                let actions = [0].into_iter().chain(world.allowed(state));
                match self.best(actions.map(Move::Unitary)) {
                    Move::Unitary(action) => action,
                    Move::Close(_) => 0,
                }
            }
            action => action.unwrap_or(0),
        }
    }

    fn write(&mut self, chosen: Move) {
        let (world, state) = (self.world, &self.game.state);
        match chosen {
            Move::Close(line) => self.orders.set_closing(line),
            Move::Unitary(action) => match world.layout(action) {
                Some(layout) => set_layout(self.orders, &world.grid, &world.rules, state, layout),
                None => self.orders.set_closing(world.idle_closing(state)),
            },
        }
    }

    /// The legal move that survives with the lowest peak loading; failing that, doing nothing.
    fn best(&mut self, moves: impl Iterator<Item = Move>) -> Move {
        let mut best = (f64::INFINITY, Move::Close(None));
        for candidate in moves {
            self.write(candidate);
            self.trial.simulate(self.game, self.scene, self.orders);
            self.simulations += 1;
            let state = &self.trial.state;
            let survives = self.trial.verdict == Verdict::Legal && state.blackout.is_none();
            if survives && state.peak_rho() < best.0 - TIE {
                best = (state.peak_rho(), candidate);
            }
        }
        best.1
    }
}

/// Whether the orders return `line` to its busbars, and move nothing else.
fn only_closes(orders: &Switching, grid: &Grid, state: &State, line: usize) -> bool {
    let is_its_end = |position: usize| grid.elements[position].line() == Some(line);
    orders.busbars.iter().any(|order| is_its_end(order.0))
        && orders.busbars.iter().all(|&(position, busbar)| {
            busbar == state.last_busbar[position]
                && (state.topology[position] != OPEN || is_its_end(position))
        })
}

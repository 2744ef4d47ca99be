//! The controllers that the env plays itself. They decide at every step, whatever the gate says.

use rlgrid_core::{Baseline, Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::game::{Game, Scene, State};
use crate::grid::Grid;
use crate::orders::{Orders, Verdict};
use crate::settings::Actions;
use crate::unitary::set_layout;
use crate::world::World;

const DO_NOTHING: &str = "do-nothing";
const RECONNECT: &str = "reconnect";
const GREEDY: &str = "greedy";
pub(crate) const EXPERT: &str = "expert";

/// The peak loading from which `greedy` searches.
const SEARCH_FROM_RHO: f64 = 0.9;
/// Outcomes closer than this are a tie, which the earlier action wins.
const TIE: f64 = 1e-7;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ExpertSettings {
    /// The peak loading from which `expert` searches; 0.95 if unset, and a study then tunes it.
    #[schemars(range(min = 0))]
    pub act_rho: Option<f64>,
    /// It undoes a split if the peak loading stays below this; 0.9 if unset, and tuned likewise.
    #[schemars(range(min = 0))]
    pub safe_rho: Option<f64>,
}

impl ExpertSettings {
    pub fn act_rho(self) -> f64 {
        self.act_rho.unwrap_or(0.95)
    }
}

pub(crate) fn declare(settings: ExpertSettings) -> Vec<Baseline> {
    let about =
        "Searches in an overload; otherwise closes lines and undoes splits where that is safe";
    let mut expert = Baseline::new(EXPERT, about).reading("expert");
    if settings.act_rho.is_none() {
        expert = expert.tuning("expert.act_rho", [0.9, 0.95, 1.0]);
    }
    if settings.safe_rho.is_none() {
        expert = expert.tuning("expert.safe_rho", [0.8, 0.9]);
    }
    let baselines = [
        Baseline::new(DO_NOTHING, "Never acts"),
        Baseline::new(RECONNECT, "Closes the first open line that may be closed"),
        Baseline::new(GREEDY, "From 90% loading, simulates every action and takes the best"),
        expert,
    ];
    baselines.map(Baseline::teaching).into()
}

/// What a baseline may decide.
#[derive(Clone, Copy)]
enum Move {
    /// Closes a line, or does nothing.
    Close(Option<usize>),
    /// Puts a whole substation back on busbar 1.
    Merge(usize),
    /// A unitary or a listed action.
    Numbered(usize),
}

/// Decides in one state of a game.
pub(crate) struct Operator<'a> {
    pub world: &'a World,
    pub scene: Scene<'a>,
    pub game: &'a Game,
    /// Where actions are simulated.
    pub trial: &'a mut Game,
    pub orders: &'a mut Orders,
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
        if self.world.settings.actions == Actions::Direct {
            self.write(chosen);
            self.orders.write_direct(self.scene.grid, action);
        } else {
            action[0] = self.nearest_number(baseline, chosen) as f64;
        }
        Ok(())
    }

    fn searches(&self, baseline: &str) -> bool {
        let from = match baseline {
            GREEDY => SEARCH_FROM_RHO,
            EXPERT => self.world.settings.expert.act_rho(),
            _ => return false,
        };
        self.game.state.peak_rho() >= from
    }

    fn choose(&mut self, baseline: &str) -> Result<Move> {
        let (world, state) = (self.world, &self.game.state);
        let mut closable = world.closable(state);
        Ok(match baseline {
            _ if self.searches(baseline) => {
                let closings = [None].into_iter().chain(closable.map(Some)).map(Move::Close);
                let moves = closings.chain(world.allowed(state).map(Move::Numbered));
                // A list need not hold the actions that undo its splits.
                let merges = world.split(state).map(Move::Merge).filter(|_| baseline == EXPERT);
                self.best(moves.chain(merges)).map_or(Move::Close(None), |best| best.1)
            }
            DO_NOTHING => Move::Close(None),
            GREEDY | RECONNECT => Move::Close(closable.next()),
            EXPERT => self.recover(),
            _ => {
                let known = [DO_NOTHING, RECONNECT, GREEDY, EXPERT];
                return Err(Error::unknown("baseline", baseline, known));
            }
        })
    }

    /// Moves towards the base topology, which best withstands what may come next.
    fn recover(&mut self) -> Move {
        let (world, state) = (self.world, &self.game.state);
        let safe = world.settings.expert.safe_rho.unwrap_or(0.9);
        let closings = world.closable(state).map(|line| Move::Close(Some(line)));
        let found = self.best(closings).filter(|best| best.0 < safe.max(state.peak_rho()));
        let merges = world.split(state).map(Move::Merge);
        let found = found.or_else(|| self.best(merges).filter(|best| best.0 < safe));
        found.map_or(Move::Close(None), |best| best.1)
    }

    /// The numbered action that does what `chosen` does, or failing that the best that there is.
    fn nearest_number(&mut self, baseline: &str, chosen: Move) -> usize {
        if let Move::Numbered(action) = chosen {
            return action;
        }
        let (world, state) = (self.world, &self.game.state);
        let numbers = || world.idle_action().into_iter().chain(world.allowed(state));
        self.write(chosen);
        let mut wanted = state.clone();
        self.orders.apply(&world.grid, &mut wanted);
        let mut reached = state.clone();
        let same = numbers().find(|&action| {
            self.write(Move::Numbered(action));
            !self.orders.moves_power()
                && self.trial.would_obey(self.game, self.scene, self.orders)
                && leads_to(self.orders, &world.grid, state, &mut reached) == wanted.topology
        });
        let idle = world.idle_action().filter(|_| !self.searches(baseline));
        same.or(idle).unwrap_or_else(|| match self.best(numbers().map(Move::Numbered)) {
            Some((_, Move::Numbered(action))) => action,
            _ => world.idle_action().unwrap_or(0),
        })
    }

    fn write(&mut self, chosen: Move) {
        let (world, state) = (self.world, &self.game.state);
        match chosen {
            Move::Close(line) => self.orders.set_closing(line),
            Move::Merge(at) => set_layout(self.orders, &world.grid, &world.rules, state, (at, 0)),
            Move::Numbered(action) => world.write_numbered(action, state, self.orders),
        }
    }

    /// The legal move that survives with the lowest peak loading, and that loading.
    fn best(&mut self, moves: impl Iterator<Item = Move>) -> Option<(f64, Move)> {
        let mut best: Option<(f64, Move)> = None;
        for candidate in moves {
            self.write(candidate);
            let Some(peak) = self.expected_peak() else { continue };
            if best.is_none_or(|best| peak < best.0 - TIE) {
                best = Some((peak, candidate));
            }
        }
        best
    }

    /// The peak loading that `orders` are expected to bring, if they are legal and survive.
    pub fn expected_peak(&mut self) -> Option<f64> {
        if !self.trial.would_obey(self.game, self.scene, self.orders) {
            return None;
        }
        self.trial.simulate(self.game, self.scene, self.orders);
        self.simulations += 1;
        let state = &self.trial.state;
        (self.trial.verdict == Verdict::Legal && state.blackout.is_none()).then(|| state.peak_rho())
    }
}

/// The topology that `orders` make of `state`.
fn leads_to<'s>(orders: &Orders, grid: &Grid, state: &State, scratch: &'s mut State) -> &'s [i8] {
    scratch.topology.copy_from_slice(&state.topology);
    scratch.last_busbar.copy_from_slice(&state.last_busbar);
    orders.apply(grid, scratch);
    &scratch.topology
}

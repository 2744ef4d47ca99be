//! The controllers that the env plays itself. They decide at every step, whatever the gate says.

use rlgrid_core::{Baseline, Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::game::{Game, Scene, State};
use crate::grid::Grid;
use crate::opf;
use crate::orders::{Legality, Orders};
use crate::rules::Rules;
use crate::settings::Actions;
use crate::unitary::set_layout;
use crate::world::World;

const DO_NOTHING: &str = "do-nothing";
const RECONNECT: &str = "reconnect";
const GREEDY: &str = "greedy";
pub(crate) const EXPERT: &str = "expert";
const EXPERT_OPF: &str = "expert-opf";

/// The peak loading from which `greedy` searches.
const SEARCH_FROM_RHO: f64 = 0.9;
/// Outcomes closer than this are a tie, which the earlier action wins.
const TIE: f64 = 1e-7;
/// A plan for power is dropped if simulation shows it to be worse than intended by more than this.
const LINEARISATION_ERROR: f64 = 0.03;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ExpertSettings {
    /// The peak loading from which `expert` searches; 0.95 if unset, and a study then tunes it.
    #[schemars(range(min = 0))]
    pub act_rho: Option<f64>,
    /// It undoes a split if the peak loading stays below this; 0.9 if unset, and tuned likewise.
    #[schemars(range(min = 0))]
    pub safe_rho: Option<f64>,
    /// The loading to which `expert-opf` brings lines down; 0.93 if unset, and tuned likewise.
    #[schemars(range(min = 0))]
    pub target_rho: Option<f64>,
}

impl ExpertSettings {
    pub fn act_rho(self) -> f64 {
        self.act_rho.unwrap_or(0.95)
    }
}

pub(crate) fn declare(world: &World) -> Vec<Baseline> {
    let settings = world.settings.expert;
    let expert = |name, about| {
        let mut expert = Baseline::new(name, about).reading("expert");
        if settings.act_rho.is_none() {
            expert = expert.tuning("expert.act_rho", [0.9, 0.95, 1.0]);
        }
        if settings.safe_rho.is_none() {
            expert = expert.tuning("expert.safe_rho", [0.8, 0.9]);
        }
        expert
    };
    let about =
        "Searches in an overload; otherwise closes lines and undoes splits where that is safe";
    let teachers = [
        Baseline::new(DO_NOTHING, "Never acts"),
        Baseline::new(RECONNECT, "Closes the first open line that may be closed"),
        Baseline::new(GREEDY, "From 90% loading, simulates every action and takes the best"),
        expert(EXPERT, about),
    ];
    let about = "Switches as `expert` does, and moves power by an optimal power flow";
    let mut opf = expert(EXPERT_OPF, about);
    if settings.target_rho.is_none() {
        opf = opf.tuning("expert.target_rho", [0.85, 0.93]);
    }
    let opf = world.extras.allows_redispatch(&world.rules).then_some(opf);
    teachers.map(Baseline::teaching).into_iter().chain(opf).collect()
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
        if baseline == EXPERT_OPF && self.world.extras.allows_redispatch(&self.world.rules) {
            let switching = self.choose(EXPERT)?;
            self.add_power_orders(switching);
        } else {
            let chosen = self.choose(baseline)?;
            self.write(chosen);
        }
        Ok(())
    }

    /// Orders `switching`, and moves power where that leaves an overload or where it has before.
    fn add_power_orders(&mut self, switching: Move) {
        self.write(switching);
        let is_off_schedule = self.game.dispatch.is_off_schedule();
        // A listed action may move power itself.
        if self.orders.moves_power() || !(is_off_schedule || self.searches(EXPERT)) {
            return;
        }
        // A storage order lasts one step, and the generators may be too slow to take over at once.
        let powers = self.game.dispatch.storage_p.iter().map(|&mw| f64::from(mw)).enumerate();
        self.orders.storage.extend(powers.filter(|order| order.1 != 0.0));
        let Some(before) = self.unprotected_peak() else { return self.write(switching) };
        let settings = self.world.settings.expert;
        if !is_off_schedule && before < settings.act_rho() {
            return;
        }
        let target = settings.target_rho.unwrap_or(0.93);
        let holding = self.orders.clone();
        opf::plan(self.scene, self.game, self.trial, target, self.orders);
        let allowed = before.max(target) + LINEARISATION_ERROR;
        if self.unprotected_peak().is_none_or(|after| after > allowed) {
            self.orders.set(&holding);
        }
    }

    /// Like [`expected_peak`](Self::expected_peak), but before any line trips.
    fn unprotected_peak(&mut self) -> Option<f64> {
        let rules = Rules { no_overflow_disconnection: true, ..*self.scene.rules };
        self.peak_under(&rules)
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
        self.peak_under(self.scene.rules)
    }

    fn peak_under(&mut self, rules: &Rules) -> Option<f64> {
        if !self.trial.would_obey(self.game, self.scene, self.orders) {
            return None;
        }
        self.trial.simulate(self.game, Scene { rules, ..self.scene }, self.orders);
        self.simulations += 1;
        let state = &self.trial.state;
        (self.trial.legality == Legality::Legal && state.blackout.is_none())
            .then(|| state.peak_rho())
    }
}

/// The topology that `orders` make of `state`.
fn leads_to<'s>(orders: &Orders, grid: &Grid, state: &State, scratch: &'s mut State) -> &'s [i8] {
    scratch.topology.copy_from_slice(&state.topology);
    scratch.last_busbar.copy_from_slice(&state.last_busbar);
    orders.apply(grid, scratch);
    &scratch.topology
}

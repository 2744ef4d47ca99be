//! One step of Grid2Op's game: orders, dispatch, outages, attacks, power flow, protections and cooldowns.

use rlgrid_core::{Result, require};
use serde::{Deserialize, Serialize};

use crate::chronic::{Chronic, Injections, Outages};
use crate::dispatch::Dispatch;
use crate::flow::{Solver, Unsolved};
use crate::grid::Grid;
use crate::opponent::{AttackSchedule, Opponent};
use crate::orders::{Impact, Legality, OPEN, Orders};
use crate::rules::Rules;

/// Why a game is over. The numbers are those of the signal `blackout_cause`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Blackout {
    LoadDisconnected = 1,
    GeneratorDisconnected = 2,
    Islanded = 3,
    Diverged = 4,
    StorageDisconnected = 5,
    InfeasibleDispatch = 6,
}

impl Blackout {
    pub fn name(self) -> &'static str {
        match self {
            Self::LoadDisconnected => "load_disconnected",
            Self::GeneratorDisconnected => "generator_disconnected",
            Self::Islanded => "islanded",
            Self::Diverged => "diverged",
            Self::StorageDisconnected => "storage_disconnected",
            Self::InfeasibleDispatch => "infeasible_dispatch",
        }
    }
}

/// All that a game reads and never changes.
#[derive(Clone, Copy)]
pub(crate) struct Scene<'a> {
    pub grid: &'a Grid,
    pub rules: &'a Rules,
    pub chronic: &'a Chronic,
    /// The chronic's own, or one draw of its random maintenance.
    pub maintenance: &'a Outages,
    /// The grid that simulations use.
    pub forecast_grid: &'a Grid,
    /// With the seed of its choices.
    pub opponent: Option<(&'a Opponent, u64)>,
}

impl<'a> Scene<'a> {
    pub fn new(grid: &'a Grid, rules: &'a Rules, chronic: &'a Chronic) -> Self {
        let maintenance = &chronic.maintenance;
        Self { grid, rules, chronic, maintenance, forecast_grid: grid, opponent: None }
    }

    /// As a simulation sees it.
    pub fn forecast(self) -> Self {
        Self { grid: self.forecast_grid, opponent: None, ..self }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct State {
    pub row: usize,
    pub topology: Vec<i8>,
    /// Where each line end returns when its line closes; open if it has never been closed.
    pub last_busbar: Vec<i8>,
    /// The steps in a row above the thermal limit, and above the loading at which protections count.
    pub overflow: Vec<u32>,
    #[serde(default)]
    pub protection: Vec<u32>,
    pub line_cooldown: Vec<u32>,
    pub substation_cooldown: Vec<u32>,
    /// After a blackout, as the last successful power flow left it.
    pub rho: Vec<f64>,
    pub blackout: Option<Blackout>,
}

impl State {
    fn new(grid: &Grid) -> Self {
        let (mut base, counters) = (vec![1; grid.elements.len()], vec![0; grid.lines.len()]);
        let open = grid.lines.iter().filter(|line| line.starts_open);
        open.flat_map(|line| line.positions).for_each(|position| base[position] = OPEN);
        Self {
            row: 0,
            topology: base.clone(),
            last_busbar: base,
            overflow: counters.clone(),
            protection: counters.clone(),
            line_cooldown: counters,
            substation_cooldown: vec![0; grid.substations.len()],
            rho: vec![0.0; grid.lines.len()],
            blackout: None,
        }
    }

    fn copy_from(&mut self, other: &Self) {
        (self.row, self.blackout) = (other.row, other.blackout);
        self.topology.copy_from_slice(&other.topology);
        self.last_busbar.copy_from_slice(&other.last_busbar);
        self.overflow.copy_from_slice(&other.overflow);
        self.protection.copy_from_slice(&other.protection);
        self.line_cooldown.copy_from_slice(&other.line_cooldown);
        self.substation_cooldown.copy_from_slice(&other.substation_cooldown);
        self.rho.copy_from_slice(&other.rho);
    }

    #[inline]
    pub fn is_closed(&self, grid: &Grid, line: usize) -> bool {
        self.topology[grid.lines[line].positions[0]] != OPEN
    }

    pub fn set_line(&mut self, grid: &Grid, line: usize, close: bool) {
        if self.is_closed(grid, line) != close {
            for position in grid.lines[line].positions {
                self.topology[position] =
                    if close { self.last_busbar[position].max(1) } else { OPEN };
            }
        }
    }

    /// The open lines that may be closed now.
    pub fn closable(&self, grid: &Grid) -> impl Iterator<Item = usize> {
        (0..grid.lines.len()).filter(|&line| {
            !self.is_closed(grid, line)
                && self.line_cooldown[line] == 0
                && grid.lines[line].positions.iter().all(|&end| self.last_busbar[end] != OPEN)
        })
    }

    pub fn peak_rho(&self) -> f64 {
        self.rho.iter().copied().fold(0.0, f64::max)
    }

    /// Whether every generator and load is connected, and every storage unit that is in use.
    fn supply(&self, grid: &Grid, storage_p: &[f32]) -> Result<(), Blackout> {
        let mut units = grid.storage_positions.iter().zip(storage_p);
        let any_open = |positions: &[usize]| positions.iter().any(|&at| self.topology[at] == OPEN);
        match (any_open(&grid.load_positions), any_open(&grid.generator_positions)) {
            (true, _) => Err(Blackout::LoadDisconnected),
            (_, true) => Err(Blackout::GeneratorDisconnected),
            _ if units.any(|(&at, &mw)| self.topology[at] == OPEN && mw != 0.0) => {
                Err(Blackout::StorageDisconnected)
            }
            _ => Ok(()),
        }
    }
}

/// The grid's totals in MW, and the highest marginal cost among the generators that run.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Balance {
    pub generation: f64,
    pub load: f64,
    pub price: f64,
}

impl Balance {
    pub fn losses(self) -> f64 {
        self.generation - self.load
    }
}

/// A [`Game`] in a checkpoint.
#[derive(Serialize, Deserialize)]
pub(crate) struct SavedGame {
    state: State,
    voltages: Vec<[f64; 2]>,
    #[serde(default)]
    dispatch: Option<Dispatch>,
    #[serde(default)]
    campaign: Option<AttackSchedule>,
}

#[derive(Clone, Debug)]
pub(crate) struct Game {
    pub state: State,
    pub dispatch: Dispatch,
    campaign: Option<AttackSchedule>,
    /// The rest describes the last step, and means nothing after a blackout.
    pub legality: Legality,
    /// Whether there were orders, and they were carried out.
    pub switched: bool,
    pub solver: Solver,
    pub gen_p: Vec<f64>,
    pub balance: Balance,
    impact: Impact,
    pub tripped: Vec<usize>,
    /// How many of those tripped in the first round.
    first_round: usize,
    /// The lines that have been overloaded in some round of this step.
    overloaded: Vec<bool>,
}

impl Game {
    pub fn new(grid: &Grid) -> Self {
        Self {
            state: State::new(grid),
            dispatch: Dispatch::new(grid, &Rules::DEFAULT),
            campaign: None,
            first_round: 0,
            legality: Legality::Legal,
            switched: false,
            solver: Solver::default(),
            gen_p: vec![0.0; grid.generator_positions.len()],
            balance: Balance::default(),
            impact: Impact::default(),
            tripped: Vec::new(),
            overloaded: vec![false; grid.lines.len()],
        }
    }

    /// Solves `row` in the chronic's first topology. Only a hard overload trips a line there.
    pub fn start(&mut self, scene: Scene, row: usize) {
        self.state = State { row, ..State::new(scene.grid) };
        (self.dispatch, self.campaign) = (Dispatch::new(scene.grid, scene.rules), None);
        self.solver.forget();
        self.obey(scene, Orders::NOTHING);
        scene.chronic.initial_state.apply(scene.grid, &mut self.state);
        let rules = &Rules { nb_timestep_overflow_allowed: u32::MAX, ..*scene.rules };
        let chronic = scene.chronic;
        self.settle(Scene { rules, ..scene }, row, chronic.injections(row), &chronic.hazards);
        self.state.overflow.fill(0);
        self.state.protection.fill(0);
    }

    /// Sets the opponent to work from the next step on.
    pub fn arm(&mut self, scene: Scene) {
        let steps = scene.chronic.rows.saturating_sub(self.state.row + 1);
        self.campaign =
            scene.opponent.map(|(opponent, seed)| AttackSchedule::new(opponent, seed, steps));
    }

    pub fn step(&mut self, scene: Scene, orders: &Orders) {
        self.step_to(scene, orders, self.state.row + 1);
    }

    /// A step that lands on any row.
    pub fn step_to(&mut self, scene: Scene, orders: &Orders, row: usize) {
        if let (Some(campaign), Some((opponent, _))) = (&mut self.campaign, scene.opponent) {
            campaign.advance(opponent, scene.grid, &self.state);
        }
        self.obey(scene, orders);
        self.advance(scene, orders, row, scene.chronic.injections(row), &scene.chronic.hazards);
    }

    /// Becomes what `real` expects of its next step: forecast injections, and neither hazards nor
    /// attacks.
    pub fn simulate(&mut self, real: &Self, scene: Scene, orders: &Orders) {
        let (scene, row) = (scene.forecast(), real.state.row);
        self.state.copy_from(&real.state);
        self.dispatch.copy_from(&real.dispatch);
        self.obey(scene, orders);
        self.solver.follow(&real.solver, scene.grid, &self.state.topology);
        self.advance(scene, orders, row + 1, scene.chronic.forecast(row), Outages::NONE);
    }

    /// Whether `real` would carry the orders out. This game only lends its memory.
    pub fn would_obey(&mut self, real: &Self, scene: Scene, orders: &Orders) -> bool {
        let now = (&real.state, &real.dispatch);
        orders.legality(scene.grid, scene.rules, now, &mut self.impact) == Legality::Legal
    }

    /// What the last step cost: its losses at its price, or 1 for a blackout.
    pub fn cost(&self) -> f64 {
        if self.state.blackout.is_some() { 1.0 } else { self.balance.losses() * self.balance.price }
    }

    /// The lines that the opponent held open in the last step.
    pub fn attacked(&self) -> &[(usize, u32)] {
        self.campaign.as_ref().map_or(&[], |campaign| &campaign.attacked)
    }

    /// The lines with which the last step's cascade began.
    pub fn first_tripped(&self) -> &[usize] {
        &self.tripped[..self.first_round]
    }

    fn obey(&mut self, scene: Scene, orders: &Orders) {
        self.tripped.clear();
        self.first_round = 0;
        let now = (&self.state, &self.dispatch);
        self.legality = orders.legality(scene.grid, scene.rules, now, &mut self.impact);
        self.switched = self.legality == Legality::Legal && !orders.is_empty();
        if self.switched {
            orders.apply(scene.grid, &mut self.state);
        }
    }

    /// The rest of a step, once the switching is done.
    fn advance(
        &mut self,
        scene: Scene,
        orders: &Orders,
        row: usize,
        planned: Injections,
        hazards: &Outages,
    ) {
        let Scene { grid, rules, chronic, .. } = scene;
        let orders = if self.switched { orders } else { Orders::NOTHING };
        if self.state.blackout.is_some() {
            return;
        }
        if self.dispatch.is_idle() && !orders.moves_power() {
            return self.settle(scene, row, planned, hazards);
        }
        let mut dispatch = std::mem::take(&mut self.dispatch);
        let schedules = [chronic.injections(self.state.row).gen_p, planned.gen_p];
        if dispatch.advance((grid, rules), orders, chronic.step_hours(), schedules).is_ok() {
            let (gen_p, storage_p) =
                (dispatch.setpoints_or(planned.gen_p), &dispatch.storage_p[..]);
            self.settle(scene, row, Injections { gen_p, storage_p, ..planned }, hazards);
        } else {
            (self.state.row, self.state.blackout) = (row, Some(Blackout::InfeasibleDispatch));
        }
        self.dispatch = dispatch;
    }

    fn settle(&mut self, scene: Scene, row: usize, injections: Injections, hazards: &Outages) {
        let outages = || scene.maintenance.present(row).chain(hazards.present(row));
        self.state.row = row;
        outages().for_each(|(line, _)| self.state.set_line(scene.grid, line, false));
        for &(line, steps) in self.campaign.iter().flat_map(|campaign| &campaign.attacked) {
            self.state.set_line(scene.grid, line, false);
            self.state.line_cooldown[line] = self.state.line_cooldown[line].max(steps);
        }
        self.state.blackout = self.cascade(scene, injections).err();
        if self.state.blackout.is_none() {
            self.count(scene.rules, outages());
            self.find_balance(scene.grid, injections);
        }
    }

    /// Solves, trips and solves again until no line trips.
    fn cascade(&mut self, scene: Scene, injections: Injections) -> Result<(), Blackout> {
        let Scene { grid, rules, .. } = scene;
        let Self { state, solver, tripped, overloaded, first_round, .. } = self;
        state.supply(grid, injections.storage_p)?;
        overloaded.fill(false);
        loop {
            solver.solve(grid, &state.topology, injections).map_err(|cause| match cause {
                Unsolved::Islanded => Blackout::Islanded,
                Unsolved::Diverged => Blackout::Diverged,
            })?;
            for (rho, line) in state.rho.iter_mut().zip(&grid.lines) {
                *rho = solver.current(line, 0).norm_sqr().sqrt() * line.base_amps[0] / line.limit_a;
            }
            if rules.no_overflow_disconnection {
                return Ok(());
            }
            let before = tripped.len();
            for (line, overloaded) in overloaded.iter_mut().enumerate() {
                *overloaded |= state.rho[line] > rules.soft_overflow_threshold;
                let count = state.protection[line].saturating_add(u32::from(*overloaded));
                let trips = state.rho[line] > rules.hard_overflow_threshold
                    || count > rules.nb_timestep_overflow_allowed;
                if trips && state.is_closed(grid, line) {
                    state.set_line(grid, line, false);
                    tripped.push(line);
                }
            }
            if tripped.len() == before {
                return Ok(());
            }
            if before == 0 {
                *first_round = tripped.len();
            }
        }
    }

    fn count(&mut self, rules: &Rules, outages: impl Iterator<Item = (usize, usize)>) {
        let State { line_cooldown, substation_cooldown, .. } = &mut self.state;
        line_cooldown.iter_mut().for_each(|steps| *steps = steps.saturating_sub(1));
        self.tripped.iter().for_each(|&line| line_cooldown[line] = rules.nb_timestep_reconnection);
        let touched = self.impact.lines.iter().map(|&line| (line, rules.nb_timestep_cooldown_line));
        for (line, steps) in outages.map(|(line, rows)| (line, rows as u32)).chain(touched) {
            line_cooldown[line] = line_cooldown[line].max(steps);
        }
        substation_cooldown.iter_mut().for_each(|steps| *steps = steps.saturating_sub(1));
        for &substation in &self.impact.substations {
            substation_cooldown[substation] = rules.nb_timestep_cooldown_sub;
        }
        let State { overflow, protection, rho, topology, last_busbar, .. } = &mut self.state;
        for (counts, from) in [(overflow, 1.0), (protection, rules.soft_overflow_threshold)] {
            for (count, &rho) in counts.iter_mut().zip(&*rho) {
                *count = if rho > from { count.saturating_add(1) } else { 0 };
            }
        }
        for (last, &busbar) in last_busbar.iter_mut().zip(&*topology) {
            *last = if busbar == OPEN { *last } else { busbar };
        }
    }

    fn find_balance(&mut self, grid: &Grid, injections: Injections) {
        self.gen_p.iter_mut().zip(injections.gen_p).for_each(|(p, &set)| *p = set.into());
        let slack = self.solver.unscheduled(grid.generator_positions[grid.slack]);
        self.gen_p[grid.slack] = slack.re * grid.plate.base_mva;
        let running = grid.plate.generators.iter().zip(&self.gen_p).filter(|(_, p)| **p > 0.0);
        self.balance = Balance {
            generation: self.gen_p.iter().sum(),
            load: injections.total_load(),
            price: running.map(|(unit, _)| unit.marginal_cost).fold(0.0, f64::max),
        };
    }

    pub fn save(&self) -> SavedGame {
        let (dispatch, campaign) = (Some(self.dispatch.clone()), self.campaign.clone());
        SavedGame { state: self.state.clone(), voltages: self.solver.memory(), dispatch, campaign }
    }

    pub fn restore(&mut self, scene: Scene, saved: SavedGame) -> Result<()> {
        let (SavedGame { mut state, voltages, dispatch, campaign }, grid) = (saved, scene.grid);
        // A first version's checkpoint has no protection counts, dispatch or opponent.
        if state.protection.is_empty() {
            state.protection.clone_from(&state.overflow);
        }
        let dispatch = dispatch.unwrap_or_else(|| Dispatch::new(grid, scene.rules));
        let shape = |s: &State| {
            let counters = [&s.overflow, &s.protection, &s.line_cooldown, &s.substation_cooldown]
                .map(Vec::len);
            (s.topology.len(), s.last_busbar.len(), s.rho.len(), counters)
        };
        let paired =
            |[a, b]: [usize; 2]| (state.topology[a] == OPEN) == (state.topology[b] == OPEN);
        require!(
            shape(&state) == shape(&self.state)
                && state.topology.iter().all(|busbar| [OPEN, 1, 2].contains(busbar))
                && state.last_busbar.iter().all(|busbar| [OPEN, 1, 2].contains(busbar))
                && dispatch.fits(grid)
                && campaign.iter().zip(scene.opponent).all(|(saved, (by, _))| saved.fits(by, grid))
                && grid.lines.iter().all(|line| paired(line.positions)),
            "the saved state is of another grid"
        );
        if state.supply(grid, &[]).is_ok() {
            self.solver.recall(grid, &state.topology, voltages.into_iter());
        }
        (self.state, self.dispatch) = (state, dispatch);
        self.arm(scene);
        if let (Some(fresh), Some(saved)) = (&mut self.campaign, campaign) {
            *fresh = saved;
        }
        Ok(())
    }
}

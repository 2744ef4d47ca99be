//! The game as an [`Env`]: episodes, action modes, the danger gate and the metrics.

use std::path::Path;
use std::sync::Arc;

use rlgrid_core::{
    Action, Env, EnvSpec, Episode, Error, Frame, Result, Signal, Snapshot, Split, Summary, Tick,
    require,
};
use serde::{Deserialize, Serialize};

use crate::baselines::Operator;
use crate::chronic::{Chronic, Outages};
use crate::competition::Played;
use crate::game::{Game, SavedGame, Scene};
use crate::orders::{Legality, Orders};
use crate::score::{Scores, Totals};
use crate::settings::Actions;
use crate::signals::{self, Publisher, View};
use crate::warnings::Warnings;
use crate::windows::{Priorities, Window};
use crate::world::World;
use crate::{declarations, folder, picture};
use rlgrid_core::random::derive_seed;

/// A transmission grid whose substations and lines a policy switches.
pub struct Topology {
    pub(crate) world: Arc<World>,
    publisher: Publisher,
    game: Game,
    /// Where actions are simulated.
    trial: Game,
    orders: Orders,
    run: Option<Run>,
    priorities: Priorities,
}

/// The episode in play.
struct Run {
    chronic: Arc<Chronic>,
    progress: Progress,
    warnings: Warnings,
}

#[derive(Clone, Serialize, Deserialize)]
struct Progress {
    window: Window,
    /// Its chronic's place in the priorities, if it was drawn from them.
    place: Option<usize>,
    /// Its random maintenance, if it has any.
    drawn: Option<Outages>,
    tally: Totals,
    losses: f64,
    switchings: u32,
    refused: u32,
    #[serde(default)]
    simulations: u64,
    /// Those since the last step.
    #[serde(default)]
    recent_simulations: u64,
    /// The root of the opponent's choices.
    #[serde(default)]
    seed: u64,
    #[serde(default)]
    is_held_out: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Saved {
    game: SavedGame,
    progress: Option<Progress>,
    priorities: Priorities,
    #[serde(default)]
    warnings: Option<Warnings>,
}

impl Run {
    fn scene<'a>(&'a self, world: &'a World) -> Scene<'a> {
        let (plain, Progress { drawn, seed, .. }) = (world.scene(&self.chronic), &self.progress);
        let opponent = world.extras.opponent.as_ref().map(|opponent| (opponent, *seed));
        Scene { maintenance: drawn.as_ref().unwrap_or(plain.maintenance), opponent, ..plain }
    }

    fn view<'a>(&'a self, world: &'a World, game: &'a Game) -> View<'a> {
        let (row, warnings) = (self.chronic.injections(game.state.row), &self.warnings);
        View { world, scene: self.scene(world), game, row, warnings }
    }

    fn count_simulations(&mut self, world: &World, count: u64) -> Result<()> {
        let Progress { simulations, recent_simulations, .. } = &mut self.progress;
        *simulations += count;
        *recent_simulations += count;
        world.rules.allow_simulations(*recent_simulations, *simulations)
    }

    /// The window, and a mark of whatever was drawn for it, so that only a repeat has the same name.
    fn scenario(&self, world: &World) -> String {
        let Progress { window, seed, ref drawn, .. } = self.progress;
        let is_random = world.extras.opponent.as_ref().is_some_and(|opponent| opponent.is_random());
        let spans =
            drawn.iter().flat_map(Outages::spans).filter(|span| span.1.end > window.first_row());
        let outages = spans.flat_map(|(line, rows)| [line, rows.start, rows.end]).map(|n| n as u64);
        let draws = is_random.then_some(seed).into_iter().chain(outages);
        let mark = draws.fold(None, |mark, draw| Some(derive_seed(mark.unwrap_or(0), "", draw)));
        let mark = mark.map(|mark| format!("/{:012x}", mark >> 16)).unwrap_or_default();
        format!("{}/{}{mark}", world.names()[window.chronic], window.day)
    }

    fn has_steps_left(&self) -> bool {
        self.progress.tally.steps < self.progress.window.steps
    }
}

fn not_running() -> Error {
    Error::input("no episode is running; reset first")
}

impl Topology {
    pub(crate) fn new(world: World) -> Self {
        let publisher = Publisher::new(&signals::schema(&world), |_| true);
        Self::sharing(Arc::new(world), publisher)
    }

    /// A copy that has no episode yet.
    pub(crate) fn twin(&self) -> Self {
        Self::sharing(Arc::clone(&self.world), self.publisher.clone())
    }

    fn sharing(world: Arc<World>, publisher: Publisher) -> Self {
        let game = Game::new(&world.grid);
        let (orders, priorities) = Default::default();
        Self { world, publisher, trial: game.clone(), game, orders, run: None, priorities }
    }

    /// Publishes what one step with `action` is expected to bring, and leaves the episode as it is.
    /// The step sees forecast injections and announced maintenance, but no hazards or new attacks. The signal
    /// `blackout` says whether it would end the game; `load_p` and `load_q` are the forecasts.
    pub fn simulate(&mut self, action: Action, frame: &mut Frame) -> Result<()> {
        self.try_out(action)?;
        let run = self.run.as_ref().ok_or_else(not_running)?;
        let (view, row) =
            (run.view(&self.world, &self.trial), run.chronic.forecast(self.game.state.row));
        self.publisher.publish(&View { scene: view.scene.forecast(), row, ..view }, frame);
        Ok(())
    }

    /// The names of the chronics in a split.
    pub fn chronics(&self, split: Split) -> Vec<String> {
        self.world.splits.of(split).iter().map(|&id| self.world.names()[id].clone()).collect()
    }

    /// Writes the grid, its rules and the named chronics as a Grid2Op environment folder, which
    /// must be empty or not exist. Only a built-in grid can be written.
    pub fn write_folder(&self, folder: &Path, chronics: &[String]) -> Result<()> {
        folder::write(&self.world, folder, chronics)
    }

    /// Leaves what `action` is expected to bring in `trial`.
    fn try_out(&mut self, action: Action) -> Result<()> {
        self.read(action);
        let run = self.run.as_mut().filter(|run| run.has_steps_left()).ok_or_else(not_running)?;
        run.count_simulations(&self.world, 1)?;
        self.trial.simulate(&self.game, run.scene(&self.world), &self.orders);
        Ok(())
    }

    pub(crate) fn operator(&mut self) -> Result<Operator<'_>> {
        let Self { world, game, trial, orders, run, .. } = self;
        let scene = run.as_ref().ok_or_else(not_running)?.scene(world);
        Ok(Operator { world, scene, game, trial, orders, simulations: 0 })
    }

    /// Turns an action into `orders`.
    fn read(&mut self, action: Action) {
        let World { grid, rules, settings, .. } = &*self.world;
        if settings.actions == Actions::Direct {
            self.orders.set_direct(grid, rules.action_class, action);
        } else {
            self.world.write_numbered(action.index(), &self.game.state, &mut self.orders);
        }
    }

    /// Plays `orders`.
    pub(crate) fn tick(&mut self, gated: bool, frame: &mut Frame) -> Result<Tick> {
        let (world, game) = (&*self.world, &mut self.game);
        let run = self.run.as_mut().filter(|run| run.has_steps_left()).ok_or_else(not_running)?;
        game.step(run.scene(world), &self.orders);
        let progress = &mut run.progress;
        progress.tally.add(game, run.chronic.step_hours(), progress.window);
        progress.recent_simulations = 0;
        let is_last = progress.tally.steps == progress.window.steps;
        run.warnings.advance(&world.extras.watch, &world.rules, &self.orders, game, is_last);
        progress.losses += if game.state.blackout.is_some() { 0.0 } else { game.balance.losses() };
        progress.switchings += u32::from(game.switched);
        progress.refused += u32::from(game.legality != Legality::Legal);

        let tick = if game.state.blackout.is_some() {
            Tick::Terminated
        } else if !run.has_steps_left() {
            Tick::Truncated
        } else if gated && !world.in_danger(&game.state.rho) {
            Tick::Wait
        } else {
            Tick::Decide
        };
        let Progress { window, place, tally, .. } = run.progress;
        if let (Tick::Terminated | Tick::Truncated, Some(place)) = (tick, place) {
            self.priorities.set(place, window.day, world.weight(&run.chronic, window, tally.steps));
        }
        self.publish(tick, frame);
        Ok(tick)
    }

    fn publish(&self, tick: Tick, frame: &mut Frame) {
        let (Some(run), world, state) = (&self.run, &*self.world, &self.game.state) else { return };
        self.publisher.publish(&run.view(world, &self.game), frame);
        if tick != Tick::Wait && !frame.mask().is_empty() {
            for (actions, legal) in world.unitary.legality(&world.rules, state) {
                frame.mask()[actions].fill(legal);
            }
        }
    }
}

impl Env for Topology {
    fn spec(&self) -> EnvSpec {
        declarations::spec(&self.world)
    }

    fn reset(&mut self, episode: &Episode, frame: &mut Frame) -> Result<()> {
        let world = &*self.world;
        self.run = None;
        let (window, place) = world.choose(episode, &mut self.priorities)?;
        let chronic = world.chronic(window.chronic)?;
        let random = chronic.random_maintenance.as_ref();
        let drawn = random.map(|random| random.draw(&chronic, &mut episode.stream("maintenance")));
        let progress = Progress {
            window,
            place,
            drawn,
            tally: Totals::default(),
            losses: 0.0,
            switchings: 0,
            refused: 0,
            simulations: 0,
            recent_simulations: 0,
            seed: episode.seed,
            is_held_out: episode.split != Split::Train,
        };
        let run = Run { chronic, progress, warnings: Warnings::new(&world.extras.watch) };
        window.enter(&mut self.game, run.scene(world));
        if let (Some(cause), 0) = (self.game.state.blackout, self.game.state.row) {
            return Err(Error::input(format!(
                "chronic `{}` starts with a blackout ({}); check that its powers are in MW and \
                 its voltages in kV, and that the grid is connected",
                world.names()[window.chronic],
                cause.name()
            )));
        }
        self.run = Some(run);
        self.publish(Tick::Decide, frame);
        Ok(())
    }

    fn step(&mut self, action: Action, frame: &mut Frame) -> Result<Tick> {
        self.read(action);
        let settings = &self.world.settings;
        self.tick(settings.gate && settings.actions != Actions::Direct, frame)
    }

    fn advance(&mut self, frame: &mut Frame) -> Result<Tick> {
        self.world.write_idle(&self.game.state, &mut self.orders);
        self.tick(true, frame)
    }

    fn play(&mut self, baseline: &str, frame: &mut Frame) -> Result<Tick> {
        let mut operator = self.operator()?;
        operator.decide(baseline)?;
        let simulations = operator.simulations;
        self.run.as_mut().ok_or_else(not_running)?.count_simulations(&self.world, simulations)?;
        self.tick(false, frame)
    }

    fn suggest(&mut self, baseline: &str, action: &mut [f64]) -> Result<()> {
        self.operator()?.suggest(baseline, action)
    }

    /// Minus the expected peak loading.
    fn simulate(&mut self, action: Action) -> Result<f64> {
        const BLACKOUT: f64 = -1e9;
        self.try_out(action)?;
        let state = &self.trial.state;
        Ok(if state.blackout.is_some() { BLACKOUT } else { -state.peak_rho() })
    }

    fn summarize(&mut self, summary: &mut Summary) -> Result<()> {
        let (world, run) = (&*self.world, self.run.as_ref().ok_or_else(not_running)?);
        require!(
            world.grid.plate.has_costs,
            "the score needs the generators' marginal costs, but the folder has no prods_charac.csv"
        );
        let (Run { progress, warnings, .. }, scene) = (run, run.scene(world));
        let Progress { window, tally, .. } = *progress;
        let blackout = self.game.state.blackout;
        let (idle, unprotected) = world.anchors(scene, progress.drawn.as_ref(), window);
        let scores = Scores::new(scene, window, tally, idle, unprotected);
        if let Some(competition) = world.extras.competition.filter(|_| progress.is_held_out) {
            let (game, watch) = (&self.game, &world.extras.watch);
            competition
                .summarize(&Played { scene, window, game, tally, idle, watch, warnings }, summary);
        }
        summary.set("score", scores.published);
        summary.set("score_corrected", scores.corrected);
        summary.set("steps_survived", tally.steps as f64);
        summary.set("blackout_rate", blackout.is_some().into());
        summary.ratio(
            "losses",
            progress.losses,
            tally.steps as f64 - f64::from(blackout.is_some()),
        );
        summary.set("switchings", progress.switchings.into());
        summary.set("illegal_actions", progress.refused.into());
        summary.set("simulations", progress.simulations as f64);
        summary.scenario = Some(run.scenario(world));
        summary.cause = blackout.map(|cause| cause.name().to_owned());
        Ok(())
    }

    fn request(&mut self, wanted: &[Signal]) {
        self.publisher = Publisher::new(&signals::schema(&self.world), |s| wanted.contains(&s));
    }

    fn render(&self) -> Result<Option<String>> {
        Ok(self.run.as_ref().map(|run| {
            let Progress { window, tally, .. } = run.progress;
            let caption =
                format!("Chronic {}, step {}", self.world.names()[window.chronic], tally.steps);
            picture::draw(&self.world.grid, &self.game.state, &caption)
        }))
    }

    fn fork(&self) -> Option<Box<dyn Env>> {
        Some(Box::new(self.twin()))
    }

    fn save(&self) -> Result<Option<Snapshot>> {
        Snapshot::of(&self.saved()).map(Some)
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.load(snapshot.read()?)
    }
}

impl Topology {
    pub(crate) fn saved(&self) -> Saved {
        let progress = self.run.as_ref().map(|run| run.progress.clone());
        let warnings = self.run.as_ref().map(|run| run.warnings.clone());
        Saved { game: self.game.save(), progress, priorities: self.priorities.clone(), warnings }
    }

    pub(crate) fn load(&mut self, saved: Saved) -> Result<()> {
        const OTHER_DATA: &str = "the saved episode is not in these chronics";
        let Saved { game, progress, priorities, warnings } = saved;
        (self.priorities, self.run) = (priorities, None);
        if let Some(progress) = progress {
            let Progress { window, tally, .. } = progress;
            require!(window.chronic < self.world.names().len(), "{OTHER_DATA}");
            let chronic = self.world.chronic(window.chronic)?;
            let watch = &self.world.extras.watch;
            let run = Run {
                chronic,
                progress,
                warnings: warnings.unwrap_or_else(|| Warnings::new(watch)),
            };
            self.game.restore(run.scene(&self.world), game)?;
            let mut drawn = run.progress.drawn.iter().flat_map(Outages::spans);
            require!(
                run.warnings.fits(watch)
                    && Window::all(window.chronic, run.chronic.rows, window.steps)
                        .any(|known| known == window)
                    && tally.steps <= window.steps
                    && self.game.state.row <= window.first_row() + tally.steps
                    && drawn.all(|(line, _)| line < self.world.grid.lines.len()),
                "{OTHER_DATA}"
            );
            drop(drawn);
            self.run = Some(run);
        }
        Ok(())
    }
}

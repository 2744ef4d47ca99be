//! All that the copies of one env share: the grid, its chronics, and what is known of them.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use rlgrid_core::random::RngExt;
use rlgrid_core::{Episode, Result, Split, require};

use crate::chronic::{Chronic, Outages};
use crate::competition::Competition;
use crate::game::{Scene, State};
use crate::grid::Grid;
use crate::library::{Library, Source, lock};
use crate::opponent::Opponent;
use crate::orders::{OPEN, Orders};
use crate::rules::{OrderKind, Rules};
use crate::score::{Totals, Unprotected};
use crate::settings::{Actions, Evaluation, Sampling, Settings};
use crate::split::{Splits, position_of};
use crate::survey::Survey;
use crate::unitary::{Unitary, layout_name, set_layout};
use crate::warnings::Watch;
use crate::windows::{Pool, Priorities, Window};
use crate::{folder, rewards, signals};

/// The most windows per chronic for which `env.evaluation=auto` plays them all.
const FEW_WINDOWS: usize = 5;
/// A window that kills an idle grid sooner than this leaves no time to act.
const FAIR_STEPS: usize = 10;

/// What a folder or a built-in grid brings.
pub(crate) struct Case {
    pub grid: Grid,
    pub rules: Rules,
    pub source: Box<dyn Source>,
    pub extras: Extras,
}

/// What it brings besides the grid, its rules and its chronics.
pub(crate) struct Extras {
    /// The grid that simulations use, if that is another.
    pub forecast_grid: Option<Grid>,
    pub opponent: Option<Opponent>,
    pub watch: Watch,
    pub competition: Option<Competition>,
    /// Why orders that move power cannot be played, if they cannot.
    pub no_dispatch: Option<String>,
    pub observation_groups: &'static [u8],
    pub reward: String,
    /// The grid's own presets, in TOML.
    pub presets: &'static str,
    /// What it reads, apart from the chronics that it plays.
    pub files: Vec<PathBuf>,
    pub origin: Origin,
    pub notes: Vec<String>,
}

/// Where the chronics come from.
pub(crate) enum Origin {
    Builtin {
        seed: u64,
    },
    Folder,
    /// Generated in the likeness of the chronic of this name, which these files identify.
    Lookalikes {
        seed: u64,
        model: String,
        files: Vec<PathBuf>,
    },
}

impl Extras {
    pub fn new(origin: Origin, presets: &'static str) -> Self {
        Self {
            forecast_grid: None,
            opponent: None,
            watch: Watch::default(),
            competition: None,
            no_dispatch: None,
            observation_groups: signals::ALL_GROUPS,
            reward: rewards::LOSS.to_owned(),
            presets,
            files: Vec::new(),
            origin,
            notes: Vec::new(),
        }
    }

    /// Whether a baseline may move power. The built-in grids are games of switching alone.
    pub fn allows_redispatch(&self, rules: &Rules) -> bool {
        !matches!(self.origin, Origin::Builtin { .. })
            && self.no_dispatch.is_none()
            && rules.action_class.allows(OrderKind::Redispatch)
    }
}

/// The scenarios of a held-out split.
enum Scenarios {
    All(Vec<Window>),
    /// Found when each is played.
    Hardest,
}

pub(crate) struct World {
    pub settings: Settings,
    pub grid: Grid,
    pub rules: Rules,
    pub extras: Extras,
    pub library: Library,
    pub splits: Splits,
    pub survey: Survey,
    pub unitary: Unitary,
    /// Whether `env.shortlist_size` has filled in `settings.shortlist`.
    pub has_chosen_shortlist: bool,
    /// The actions of `env.action_list`.
    pub listed: Vec<Orders>,
    pub danger_rho: Vec<f64>,
    /// The chronic that `env.chronic` names.
    pub only: Option<usize>,
    pub pool: Pool,
    /// Of the first training chronic, which stands in for those that are not loaded yet.
    typical_windows: usize,
    validation: Scenarios,
    test: Scenarios,
    idle: Mutex<HashMap<Window, Totals>>,
    unprotected: Mutex<HashMap<Window, Unprotected>>,
}

impl World {
    pub fn new(case: Case, settings: Settings) -> Result<Self> {
        let Case { grid, rules, source, mut extras } = case;
        settings.validate(&grid, &extras)?;
        let rules = rules.changed(settings.rules, "env.rules.")?;
        require!(
            settings.actions != Actions::Unitary || rules.action_class.allows(OrderKind::SetBus),
            "unitary actions set busbars, which the folder's `action_class`, {}, does not allow; \
             choose other `env.actions`, or set `env.action_class=PlayableAction`",
            rules.action_class.name
        );
        require!(
            settings.expert.target_rho.is_none() || extras.allows_redispatch(&rules),
            "`env.expert.target_rho` is for `expert-opf`, which needs a folder that allows redispatch"
        );
        if !settings.attacks.is_empty() {
            extras.opponent = Some(Opponent::Scripted(settings.scripted_attacks(&grid)?));
        }
        let listed = settings.action_list.as_ref();
        let listed = listed.map(|path| folder::read_actions(path, &grid, &rules, &extras));
        let listed = listed.transpose()?.unwrap_or_default();
        let only = settings.chronic.as_ref().map(|name| position_of(name, source.names()));
        let only = only.transpose().map_err(|error| error.context("`env.chronic`"))?;
        let mut splits = settings.split.divide(source.names())?;
        let unitary = match &settings.shortlist[..] {
            [] => Unitary::new(&grid, settings.max_actions_per_substation)?,
            shortlist => Unitary::shortlisted(&grid, shortlist)?,
        };
        let library = Library::new(source, settings.cache_mib);
        let training = splits.of(Split::Train);
        let first = library.get(&grid, training[0])?;
        let typical_windows = Window::all(0, first.rows, settings.window_steps).len();
        let survey = Survey::new(&grid, training.iter().map(|&id| library.get(&grid, id)))?;
        let bytes_read = if matches!(extras.origin, Origin::Folder) { first.bytes() } else { 0 };
        let pool = Pool::new(settings.pool, training.len(), bytes_read, typical_windows);
        if pool.rotates() && settings.pool.is_none() {
            splits.thin_validation(&settings.split, Pool::USUAL_SIZE);
        }
        let all = match settings.evaluation {
            Evaluation::Auto => typical_windows <= FEW_WINDOWS,
            choice => choice == Evaluation::All,
        };
        let roster = |split| -> Result<Scenarios> {
            if !all || only.is_some() {
                return Ok(Scenarios::Hardest);
            }
            let mut windows = Vec::new();
            for &id in splits.of(split) {
                let rows = library.source.rows(&grid, id)?;
                windows.extend(Window::all(id, rows, settings.window_steps));
            }
            Ok(Scenarios::All(windows))
        };
        Ok(Self {
            validation: roster(Split::Validation)?,
            test: roster(Split::Test)?,
            danger_rho: grid.lines.iter().map(|l| settings.danger.threshold(l.limit_a)).collect(),
            settings,
            grid,
            rules,
            extras,
            library,
            splits,
            survey,
            unitary,
            has_chosen_shortlist: false,
            listed,
            only,
            pool,
            typical_windows,
            idle: Mutex::default(),
            unprotected: Mutex::default(),
        })
    }

    pub fn names(&self) -> &[String] {
        self.library.source.names()
    }

    pub fn chronic(&self, id: usize) -> Result<Arc<Chronic>> {
        self.library.get(&self.grid, id)
    }

    /// A chronic with nothing left to chance: no drawn maintenance, and no opponent.
    pub fn scene<'a>(&'a self, chronic: &'a Chronic) -> Scene<'a> {
        let forecast_grid = self.extras.forecast_grid.as_ref().unwrap_or(&self.grid);
        Scene { forecast_grid, ..Scene::new(&self.grid, &self.rules, chronic) }
    }

    /// How many unitary or listed actions there are.
    pub fn numbered_actions(&self) -> usize {
        if self.listed.is_empty() { self.unitary.count() } else { self.listed.len() }
    }

    /// A unitary action that does something, as `env.shortlist` has it.
    pub fn layout_name(&self, action: usize) -> Option<String> {
        let layout = self.unitary.layout(&self.grid, &self.survey, action)?;
        Some(layout_name(&self.grid, layout))
    }

    /// Makes `orders` those of a unitary or a listed action.
    pub fn write_numbered(&self, action: usize, state: &State, orders: &mut Orders) {
        match self.listed.get(action) {
            Some(listed) if listed != Orders::NOTHING => orders.set(listed),
            Some(_) => self.write_idle(state, orders),
            None => match self.unitary.layout(&self.grid, &self.survey, action) {
                Some(layout) => set_layout(orders, &self.grid, &self.rules, state, layout),
                None => self.write_idle(state, orders),
            },
        }
    }

    /// Makes `orders` those of a step in which the policy orders nothing.
    pub fn write_idle(&self, state: &State, orders: &mut Orders) {
        orders.set_closing(self.settings.reconnect.then(|| self.closable(state).next()).flatten());
        if let Some(substation) = self.to_restore(state) {
            set_layout(orders, &self.grid, &self.rules, state, (substation, 0));
        }
    }

    /// The substation that `env.restore_rho` puts back on one busbar now.
    fn to_restore(&self, state: &State) -> Option<usize> {
        let limit = self.settings.restore_rho;
        let is_calm = limit > 0.0
            && state.topology.contains(&2)
            && state.peak_rho() < limit
            && self.grid.lines.iter().all(|line| state.topology[line.positions[0]] != OPEN);
        is_calm.then(|| self.split(state).find(|&at| state.substation_cooldown[at] == 0))?
    }

    /// The substations that use busbar 2, if a player may set busbars.
    pub fn split(&self, state: &State) -> impl Iterator<Item = usize> {
        let may = self.rules.action_class.allows(OrderKind::SetBus);
        let is_split = |at: usize| state.topology[self.grid.substations[at].clone()].contains(&2);
        (0..self.grid.substations.len()).filter(move |&at| may && is_split(at))
    }

    /// The numbered action that orders nothing, if there is one.
    pub fn idle_action(&self) -> Option<usize> {
        let listed = self.listed.iter().position(|orders| orders == Orders::NOTHING);
        if self.listed.is_empty() { Some(0) } else { listed }
    }

    /// The numbered actions that do something, less those that are known to be illegal now.
    pub fn allowed(&self, state: &State) -> impl Iterator<Item = usize> {
        let has_menus = self.listed.is_empty() && self.rules.action_class.allows(OrderKind::SetBus);
        let menus =
            self.unitary.legality(&self.rules, state).filter(move |menu| has_menus && menu.1);
        let listed = (0..self.listed.len()).filter(|&action| !self.listed[action].is_empty());
        menus.flat_map(|menu| menu.0).chain(listed)
    }

    /// The open lines that a player may close now.
    pub fn closable(&self, state: &State) -> impl Iterator<Item = usize> {
        let class = self.rules.action_class;
        let may =
            class.allows(OrderKind::SetLineStatus) || class.allows(OrderKind::ChangeLineStatus);
        state.closable(&self.grid).filter(move |_| may)
    }

    pub fn in_danger(&self, rho: &[f64]) -> bool {
        rho.iter().zip(&self.danger_rho).fold(false, |any, (rho, from)| any | (rho >= from))
    }

    fn roster(&self, split: Split) -> &Scenarios {
        if split == Split::Test { &self.test } else { &self.validation }
    }

    /// How many different windows a held-out split has.
    pub fn episodes(&self, split: Split) -> usize {
        match self.roster(split) {
            _ if self.only.is_some() => 1,
            Scenarios::All(windows) => windows.len(),
            Scenarios::Hardest => self.splits.of(split).len(),
        }
    }

    /// An episode's window and, if it was drawn by priority, its chronic's place in `priorities`.
    pub fn choose(
        &self,
        episode: &Episode,
        priorities: &mut Priorities,
    ) -> Result<(Window, Option<usize>)> {
        if let Some(id) = self.only {
            return Ok((Window::whole(id, self.chronic(id)?.rows), None));
        }
        if episode.split == Split::Train {
            return self.draw(episode, priorities);
        }
        let nth = (episode.index % self.episodes(episode.split) as u64) as usize;
        match self.roster(episode.split) {
            Scenarios::All(windows) => Ok((windows[nth], None)),
            Scenarios::Hardest => Ok((self.hardest(self.splits.of(episode.split)[nth])?, None)),
        }
    }

    fn windows(&self, id: usize) -> Result<(Arc<Chronic>, Vec<Window>)> {
        let chronic = self.chronic(id)?;
        let windows = Window::all(id, chronic.rows, self.settings.window_steps).collect();
        Ok((chronic, windows))
    }

    fn hardest(&self, id: usize) -> Result<Window> {
        let (chronic, windows) = self.windows(id)?;
        let hardest = windows.iter().min_by_key(|&&window| {
            let steps = self.idle(&chronic, window).steps;
            (steps < FAIR_STEPS, steps)
        });
        Ok(*hardest.expect("a chronic has a window"))
    }

    fn draw(
        &self,
        episode: &Episode,
        priorities: &mut Priorities,
    ) -> Result<(Window, Option<usize>)> {
        let (training, mut stream) = (self.splits.of(Split::Train), episode.stream("window"));
        let mut places = self.pool.members(episode.index);
        if self.settings.sampling == Sampling::Uniform {
            let place = places.nth(stream.random_range(0..places.len())).unwrap_or_default();
            let (_, windows) = self.windows(training[place])?;
            return Ok((windows[stream.random_range(0..windows.len())], None));
        }
        let one_step = 1.0 / self.settings.window_steps as f64;
        let unseen = self.typical_windows as f64 * Priorities::weight(one_step, 1.0);
        let (place, day) = priorities.draw(&mut stream, places, unseen, |place| {
            let (chronic, windows) = self.windows(training[place])?;
            Ok(windows.into_iter().map(|window| self.weight(&chronic, window, 1)).collect())
        })?;
        let (_, windows) = self.windows(training[place])?;
        Ok((windows[day % windows.len()], Some(place)))
    }

    /// A window's weight in training, once the agent has survived `steps` of it.
    pub fn weight(&self, chronic: &Chronic, window: Window, steps: usize) -> f64 {
        let share = |steps: usize| steps as f64 / window.steps as f64;
        Priorities::weight(share(steps), share(self.idle(chronic, window).steps))
    }

    /// Doing nothing, with nothing left to chance.
    fn idle(&self, chronic: &Chronic, window: Window) -> Totals {
        remembered(&self.idle, window, || Totals::idle(self.scene(chronic), window))
    }

    /// What an episode is scored against: doing nothing in it, and doing so with neither
    /// protections nor an opponent. `drawn` is its drawn maintenance.
    pub fn anchors(
        &self,
        scene: Scene,
        drawn: Option<&Outages>,
        window: Window,
    ) -> (Totals, Unprotected) {
        let idle = match (drawn, scene.opponent) {
            (None, None) => self.idle(scene.chronic, window),
            _ => Totals::idle(scene, window),
        };
        let unprotected = || Unprotected::new(Scene { opponent: None, ..scene }, window);
        match drawn {
            Some(_) => (idle, unprotected()),
            None => (idle, remembered(&self.unprotected, window, unprotected)),
        }
    }
}

fn remembered<T: Copy>(
    cache: &Mutex<HashMap<Window, T>>,
    window: Window,
    find: impl FnOnce() -> T,
) -> T {
    let known = lock(cache).get(&window).copied();
    known.unwrap_or_else(|| {
        let found = find();
        lock(cache).insert(window, found);
        found
    })
}

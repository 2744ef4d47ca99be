//! All that the copies of one env share: the grid, its chronics, and what is known of them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use rlgrid_core::random::RngExt;
use rlgrid_core::{Episode, Result, Split};

use crate::chronic::{Chronic, Outages};
use crate::game::{Scene, State};
use crate::grid::Grid;
use crate::library::{Library, Source, lock};
use crate::rules::Rules;
use crate::score::{Scores, Tally, Unprotected};
use crate::settings::{Evaluation, Sampling, Settings};
use crate::split::{Splits, position_of};
use crate::survey::Survey;
use crate::unitary::Unitary;
use crate::windows::{Priorities, Window};

/// The most windows per chronic for which `env.evaluation=auto` plays them all.
const FEW_WINDOWS: usize = 5;
/// A window that kills an idle grid sooner than this leaves no time to act.
const FAIR_STEPS: usize = 10;

/// What a folder or a built-in grid brings.
pub(crate) struct Case {
    pub grid: Grid,
    pub rules: Rules,
    pub source: Box<dyn Source>,
    pub reward: &'static str,
    /// The grid's own presets, in TOML.
    pub presets: &'static str,
    pub warnings: Vec<String>,
    pub is_builtin: bool,
}

/// The scenarios of a held-out split.
enum Roster {
    All(Vec<Window>),
    /// Found when each is played.
    Hardest,
}

pub(crate) struct World {
    pub settings: Settings,
    pub grid: Grid,
    pub rules: Rules,
    pub library: Library,
    pub splits: Splits,
    pub survey: Survey,
    pub unitary: Unitary,
    pub danger_rho: Vec<f64>,
    pub reward: &'static str,
    pub presets: &'static str,
    pub warnings: Vec<String>,
    pub is_builtin: bool,
    /// The chronic that `env.chronic` names.
    only: Option<usize>,
    /// Of the first training chronic, which stands in for those that are not loaded yet.
    typical_windows: usize,
    validation: Roster,
    test: Roster,
    idle: Mutex<HashMap<Window, Tally>>,
    unprotected: Mutex<HashMap<Window, Unprotected>>,
}

impl World {
    pub fn new(case: Case, settings: Settings) -> Result<Self> {
        settings.validate()?;
        let Case { grid, rules, source, reward, presets, mut warnings, is_builtin } = case;
        let rules = rules.changed(settings.rules, "env.rules.")?;
        let only = settings.chronic.as_ref().map(|name| position_of(name, source.names()));
        let only = only.transpose().map_err(|error| error.context("`env.chronic`"))?;
        let splits = settings.split.divide(source.names())?;
        if only.is_none() && splits.overlap() {
            warnings.push("the training, validation and test chronics overlap".to_owned());
        }
        let unitary = Unitary::new(&grid, settings.max_actions_per_substation)?;
        let library = Library::new(source, settings.cache_mib);
        let training = splits.of(Split::Train);
        let first = library.get(&grid, training[0])?;
        let typical_windows = Window::all(0, first.rows, settings.window_steps).len();
        let survey = Survey::new(&grid, training.iter().map(|&id| library.get(&grid, id)))?;
        let all = match settings.evaluation {
            Evaluation::Auto => typical_windows <= FEW_WINDOWS,
            choice => choice == Evaluation::All,
        };
        let roster = |split| -> Result<Roster> {
            if !all || only.is_some() {
                return Ok(Roster::Hardest);
            }
            let mut windows = Vec::new();
            for &id in splits.of(split) {
                let rows = library.source.rows(&grid, id)?;
                windows.extend(Window::all(id, rows, settings.window_steps));
            }
            Ok(Roster::All(windows))
        };
        Ok(Self {
            validation: roster(Split::Validation)?,
            test: roster(Split::Test)?,
            danger_rho: grid.lines.iter().map(|l| settings.danger.threshold(l.limit_a)).collect(),
            settings,
            grid,
            rules,
            library,
            splits,
            survey,
            unitary,
            reward,
            presets,
            warnings,
            is_builtin,
            only,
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

    /// `drawn` is an episode's own random maintenance.
    pub fn scene<'a>(&'a self, chronic: &'a Chronic, drawn: Option<&'a Outages>) -> Scene<'a> {
        let maintenance = drawn.unwrap_or(&chronic.maintenance);
        Scene { grid: &self.grid, rules: &self.rules, chronic, maintenance }
    }

    /// The substation and layout of a unitary action that does something.
    pub fn layout(&self, action: usize) -> Option<(usize, u64)> {
        self.unitary.layout(&self.grid, &self.survey, action)
    }

    /// The unitary actions that do something and are legal now.
    pub fn allowed(&self, state: &State) -> impl Iterator<Item = usize> {
        self.unitary.legality(&self.rules, state).filter(|menu| menu.1).flat_map(|menu| menu.0)
    }

    /// The line that a step without a unitary action closes.
    pub fn idle_closing(&self, state: &State) -> Option<usize> {
        self.settings.reconnect.then(|| state.closable(&self.grid).next()).flatten()
    }

    pub fn in_danger(&self, rho: &[f64]) -> bool {
        rho.iter().zip(&self.danger_rho).fold(false, |any, (rho, from)| any | (rho >= from))
    }

    fn roster(&self, split: Split) -> &Roster {
        if split == Split::Test { &self.test } else { &self.validation }
    }

    /// How many different episodes a held-out split has.
    pub fn episodes(&self, split: Split) -> usize {
        match self.roster(split) {
            _ if self.only.is_some() => 1,
            Roster::All(windows) => windows.len(),
            Roster::Hardest => self.splits.of(split).len(),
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
            Roster::All(windows) => Ok((windows[nth], None)),
            Roster::Hardest => Ok((self.hardest(self.splits.of(episode.split)[nth])?, None)),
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
        if self.settings.sampling == Sampling::Uniform {
            let (_, windows) = self.windows(training[stream.random_range(0..training.len())])?;
            return Ok((windows[stream.random_range(0..windows.len())], None));
        }
        let one_step = 1.0 / self.settings.window_steps as f64;
        let unseen = self.typical_windows as f64 * Priorities::weight(one_step, 1.0);
        let (place, day) = priorities.draw(&mut stream, training.len(), unseen, |place| {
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

    /// Doing nothing, without random maintenance.
    fn idle(&self, chronic: &Chronic, window: Window) -> Tally {
        remembered(&self.idle, window, || Tally::idle(self.scene(chronic, None), window))
    }

    pub fn scores(
        &self,
        chronic: &Chronic,
        drawn: Option<&Outages>,
        window: Window,
        run: Tally,
    ) -> Scores {
        let scene = self.scene(chronic, drawn);
        let unprotected = || Unprotected::new(scene, window);
        let (idle, unprotected) = match drawn {
            Some(_) => (Tally::idle(scene, window), unprotected()),
            None => {
                (self.idle(chronic, window), remembered(&self.unprotected, window, unprotected))
            }
        };
        Scores::new(scene, window, run, idle, unprotected)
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

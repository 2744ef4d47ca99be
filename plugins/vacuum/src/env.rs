//! The game as an [`Env`]: its splits, signals, metrics and baseline.

use std::ops::RangeInclusive;
use std::sync::Arc;

use rlgrid_plugin_sdk::plot::{Figure, Panel, Plot, Series, Trace};
use rlgrid_plugin_sdk::random::RngExt;
use rlgrid_plugin_sdk::{
    Action, Baseline, Better, Env, EnvSpec, Episode, FilePath, Frame, Metric, Portion, Preset,
    Result, Schema, Signal, SignalInfo, Snapshot, Space, Split, Summary, Tick, tracing,
};

use crate::game::{Ending, Game};
use crate::grid::{Cell, MOVES, REACH, VIEW};
use crate::map::Map;
use crate::scripted::Script;
use crate::settings::Settings;
use crate::{navigator, picture, reward};

const TEST_MAPS: RangeInclusive<i64> = 11..=15;
const VALIDATION_MAPS: RangeInclusive<i64> = 16..=20;

/// What all copies of the env share.
struct World {
    settings: Settings,
    train: Vec<Map>,
    validation: Vec<Map>,
    test: Vec<Map>,
    spec: EnvSpec,
    outputs: Outputs,
}

pub struct Vacuum {
    world: Arc<World>,
    game: Game,
    map_name: String,
    script: Script,
}

impl Vacuum {
    pub fn new(settings: Settings) -> Result<Self> {
        let settings = settings.resolved()?;
        let mut schema = Schema::new();
        let outputs = Outputs::declare(&settings, &mut schema);
        let train = maps(&settings, &[], settings.map.iter().copied())?;
        let validation = maps(&settings, &settings.validation_map_files, VALIDATION_MAPS)?;
        let test = maps(&settings, &settings.test_map_files, TEST_MAPS)?;
        let mut spec = describe(&settings, schema)?;
        describe_splits(&mut spec, &train, &validation, &test);
        let world = World { settings, train, validation, test, spec, outputs };
        Ok(Self::in_world(Arc::new(world)))
    }

    fn in_world(world: Arc<World>) -> Self {
        let game = Game::new(&world.settings);
        Self { world, game, map_name: String::new(), script: Script::default() }
    }

    fn act(&mut self, action: usize, frame: &mut Frame) -> Tick {
        self.game.advance(action);
        self.world.outputs.publish(&self.game, frame);
        match self.game.ending {
            None => Tick::Decide,
            Some(Ending::TimeUp) => Tick::Truncated,
            Some(_) => Tick::Terminated,
        }
    }
}

/// The maps of one split: its own files, or the training files, or generated ones.
fn maps(
    settings: &Settings,
    files: &[FilePath],
    numbers: impl Iterator<Item = i64>,
) -> Result<Vec<Map>> {
    let files = if files.is_empty() { &settings.map_files } else { files };
    let maps: Vec<Map> = match files {
        [] => numbers.map(|number| Map::generated(number as u64)).collect(),
        _ => files.iter().map(|path| Map::read(path)).collect::<Result<_>>()?,
    };
    let (chargers, robots) = (settings.charger_count as usize, settings.robot_count as usize);
    maps.iter().try_for_each(|map| map.check_room(chargers, robots))?;
    Ok(maps)
}

fn describe(settings: &Settings, schema: Schema) -> Result<EnvSpec> {
    let mut spec = EnvSpec::new(Space::Discrete(MOVES.len()), schema);
    spec.masked = settings.true_mask;
    (spec.observer, spec.reward) = (navigator::NAME.into(), reward::NAME.into());
    spec.metrics = vec![
        Metric::new("score", Better::Higher)
            .label("Cells cleaned")
            .unit("cells")
            .about("Cells that the player cleaned")
            .sum_of("cleaned"),
        Metric::new("survived", Better::Higher)
            .label("Survival rate")
            .about("1 if the player lasted to the last step"),
        Metric::new("charges", Better::Neither)
            .label("Recharges")
            .about("Times that it drove onto a charger"),
        Metric::new("collided", Better::Lower)
            .label("Collision rate")
            .about("1 if it touched another robot")
            .detail(),
        Metric::new("battery_left", Better::Neither)
            .label("Battery left")
            .unit("steps")
            .about("The steps that the battery would last at the end of the episode")
            .detail(),
    ];
    let script =
        "Heads for the nearest dirt, and for a charger when it must, knowing the whole map";
    spec.baselines = vec![Baseline::new("scripted", script).teaching()];
    spec.presets = Preset::parse(include_str!("../presets.toml"))?;
    let panel = |signal: &str, label: &str| Panel::new(label, vec![Series::new(signal)]);
    let panels = vec![panel("score", "cells cleaned"), panel("battery", "battery (steps)")];
    spec.plots = vec![
        Plot::new("route", "The route of one episode", Figure::Picture { tick: None }),
        Plot::new("battery", "Cleaning and charging", Figure::Trace(Trace::new("step", panels))),
        Plot::new("scores", "Scores of the test episodes", Figure::Distribution("score".into())),
    ];
    spec.validation_episodes = 20;
    if let Some(conf) = &settings.conf {
        let Settings { map, map_random, robot_count, charger_count, max_step, battery_max, .. } =
            settings;
        spec.notes.push(format!(
            "with {}: map {map:?}, map_random {map_random}, robot_count {robot_count}, \
             charger_count {charger_count}, max_step {max_step}, battery_max {battery_max}",
            conf.display()
        ));
    }
    Ok(spec)
}

/// Maps are the same if their floors are, whatever their files are called.
fn describe_splits(spec: &mut EnvSpec, train: &[Map], validation: &[Map], test: &[Map]) {
    for (split, maps) in
        [(Split::Train, train), (Split::Validation, validation), (Split::Test, test)]
    {
        let portion = |map: &Map| Portion::new(split, &map.name).files(map.file.clone());
        spec.portions.extend(maps.iter().map(portion));
    }
    let shared = |these: &[Map], those: &[Map]| {
        let map = these.iter().find(|this| those.iter().any(|that| that.floor == this.floor))?;
        Some(map.name.clone())
    };
    spec.overlap =
        [("training", train), ("validation", validation)].iter().find_map(|(name, maps)| {
            let map = shared(test, maps)?;
            Some(format!("the test plays {map}, as {name} does; give other `env.test_map_files`"))
        });
    spec.warnings.extend(shared(validation, train).map(|map| {
        format!("validation plays {map}, as training does; give other `env.validation_map_files`")
    }));
}

impl Env for Vacuum {
    fn spec(&self) -> EnvSpec {
        self.world.spec.clone()
    }

    fn reset(&mut self, episode: &Episode, frame: &mut Frame) -> Result<()> {
        let World { settings, train, validation, test, outputs, .. } = &*self.world;
        let in_turn = |maps: &[Map]| (episode.index % maps.len() as u64) as usize;
        let map = match episode.split {
            Split::Train if settings.map_random => {
                &train[episode.stream("map").random_range(0..train.len())]
            }
            Split::Train => &train[in_turn(train)],
            Split::Validation => &validation[in_turn(validation)],
            Split::Test => &test[in_turn(test)],
        };
        tracing::debug!("{} episode {} starts on {}", episode.split, episode.index, map.name);
        self.map_name.clone_from(&map.name);
        self.game.start(map, episode);
        self.script.forget();
        outputs.publish(&self.game, frame);
        Ok(())
    }

    fn step(&mut self, action: Action, frame: &mut Frame) -> Result<Tick> {
        Ok(self.act(action.index(), frame))
    }

    fn play(&mut self, _baseline: &str, frame: &mut Frame) -> Result<Tick> {
        let action = self.script.choose(&self.game);
        Ok(self.act(action, frame))
    }

    fn suggest(&mut self, _baseline: &str, action: &mut [f64]) -> Result<()> {
        action[0] = self.script.choose(&self.game) as f64;
        Ok(())
    }

    fn summarize(&mut self, summary: &mut Summary) -> Result<()> {
        let game = &self.game;
        summary.set("score", game.score.into());
        summary.set("survived", (game.ending == Some(Ending::TimeUp)).into());
        summary.set("charges", game.charges.into());
        summary.set("collided", (game.ending == Some(Ending::Collision)).into());
        summary.set("battery_left", game.battery.into());
        summary.scenario = Some(self.map_name.clone());
        summary.cause = game.ending.map(|ending| match ending {
            Ending::Collision => "collision".into(),
            Ending::FlatBattery => "battery".into(),
            Ending::TimeUp => "time".into(),
        });
        Ok(())
    }

    fn render(&self) -> Result<Option<String>> {
        Ok(Some(picture::draw(&self.game)))
    }

    fn fork(&self) -> Option<Box<dyn Env>> {
        Some(Box::new(Self::in_world(Arc::clone(&self.world))))
    }

    fn save(&self) -> Result<Option<Snapshot>> {
        Snapshot::of(&(&self.game, &self.map_name)).map(Some)
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        (self.game, self.map_name) = snapshot.read()?;
        self.script.forget();
        Ok(())
    }
}

/// Where each signal lies.
struct Outputs {
    view: Signal,
    position: Signal,
    chargers: Signal,
    robots: Signal,
    legal: Signal,
    /// In the order of [`COUNTERS`].
    counters: [Signal; 6],
}

type Counter = (&'static str, &'static str, fn(&Game) -> i32);

const COUNTERS: [Counter; 6] = [
    ("battery", "Steps of charge left", |game| game.battery),
    ("step", "Steps taken", |game| game.step),
    ("score", "Cells that the player has cleaned", |game| game.score),
    ("cleaned", "Cells that it cleaned in this step", |game| game.cleaned.into()),
    ("total_dirt", "Dirty cells at the start", |game| game.total_dirt),
    ("charges", "Times that it has driven onto a charger", |game| game.charges),
];

impl Outputs {
    fn declare(settings: &Settings, schema: &mut Schema) -> Self {
        schema.add_constant("battery_max", [settings.battery_max as f64]);
        schema.add_constant("max_step", [settings.max_step as f64]);
        let mut vector = |name, len, about| schema.add(SignalInfo::vector(name, len).about(about));
        let (chargers, robots) = (settings.charger_count as usize, settings.robot_count as usize);
        Self {
            view: vector(
                "view",
                VIEW * VIEW,
                "21 rows around the player: 0 obstacle, 1 clean, 2 dirty",
            ),
            position: vector("position", 2, "The player's x and z"),
            chargers: vector("chargers", 2 * chargers, "The x and z of each charger's centre"),
            robots: vector("robots", 2 * robots, "The x and z of each other robot"),
            legal: vector("legal", MOVES.len(), "The action mask; all ones without `true_mask`"),
            counters: COUNTERS
                .map(|(name, about, _)| schema.add(SignalInfo::scalar(name).about(about))),
        }
    }

    fn publish(&self, game: &Game, frame: &mut Frame) {
        for (dz, row) in (-REACH..).zip(frame[self.view].chunks_exact_mut(VIEW)) {
            let codes = game.floor.row(game.player.offset(-REACH, dz), VIEW);
            row.iter_mut().zip(codes).for_each(|(slot, &code)| *slot = code.into());
        }
        frame.fill(self.position, game.player.pair());
        frame.fill(self.chargers, game.chargers.iter().copied().flat_map(Cell::pair));
        frame.fill(self.robots, game.robots.iter().copied().flat_map(Cell::pair));
        for (&signal, (_, _, read)) in self.counters.iter().zip(COUNTERS) {
            frame.set(signal, read(game).into());
        }
        let mut legal = [true; MOVES.len()];
        if !frame.mask().is_empty() {
            legal = std::array::from_fn(|action| game.floor.target(game.player, action).is_some());
            frame.mask().copy_from_slice(&legal);
        }
        frame.fill(self.legal, legal.map(f64::from));
    }
}

//! The rules on hand-made positions, and the whole task through the registry.

use std::path::PathBuf;

use rlgrid_plugin_sdk::random::{self, RngExt};
use rlgrid_plugin_sdk::{
    Blueprint, Choice, EnvEntry, Episode, EpisodeRecord, Observer, ObserverEntry, Registry, Result,
    RewardEntry, Signals, Split, Status, Task, TaskConfig, Tick, Wiring,
};
use rlgrid_tables::Text;
use serde_json::{Value, json};

use crate::floor_plan::FLOOR_SHARE;
use crate::game::{Ending, Game};
use crate::grid::{CLEAN, Cell, DIRTY, Floor, OBSTACLE, REACH};
use crate::map::Map;
use crate::routes::{DirtSearch, Distances};
use crate::settings::Settings;

const TWO_ROOMS: &str = include_str!("../samples/two-rooms.txt");
const EAST: usize = 0;
const NORTH_EAST: usize = 1;
const NORTH: usize = 2;
const WEST: usize = 4;

fn sample(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "samples", name].iter().collect()
}

fn parse(text: &str) -> Result<Map> {
    Map::parse(&Text::decode("flat.txt", text.into())?)
}

/// A charger centred on (2, 2), a robot far off, and the player at (x, z).
fn game_at(x: i32, z: i32) -> Game {
    let mut game = Game::new(&Settings { robot_count: 1, charger_count: 2, ..Settings::default() });
    let map = parse(TWO_ROOMS).unwrap();
    game.start(&map, &Episode::held_out(Split::Test, 0));
    game.floor.copy_from(&map.floor);
    (game.robots[0], game.robot_starts[0]) = (Cell::at(42, 5), Cell::at(42, 5));
    game.player = Cell::at(x, z);
    game.floor[game.player] = CLEAN;
    game
}

fn blueprint(settings: Value, observer: &str) -> Result<Blueprint> {
    let mut registry = Registry::empty();
    crate::register(&mut registry)?;
    let mut config = TaskConfig::with("vacuum", settings);
    config.obs = Some(Choice::new(observer, Value::Null));
    registry.blueprint(&config)
}

fn task(settings: Value) -> Task {
    blueprint(settings, "vacuum-baseline").unwrap().task().unwrap()
}

fn refusal(settings: Value) -> String {
    blueprint(settings, "vacuum-baseline").err().unwrap().to_string()
}

fn signal(task: &Task, name: &str) -> Vec<f64> {
    task.percept().signals[task.spec().env.schema.find(name).unwrap().0].to_vec()
}

fn scripted(task: &mut Task, episode: Episode) -> EpisodeRecord {
    task.reset(episode).unwrap();
    while task.play("scripted").unwrap().status == Status::Running {}
    task.record().unwrap()
}

#[test]
fn actions_go_anticlockwise_from_east() {
    let reached = (0..8).map(|action| {
        let mut game = game_at(18, 18);
        game.advance(action);
        (game.player.x() - 18, game.player.z() - 18)
    });
    assert!(reached.eq([(1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1)]));
}

#[test]
fn a_diagonal_needs_one_open_side_and_a_blocked_move_still_costs() {
    let mut game = game_at(18, 18);
    game.floor[Cell::at(19, 18)] = OBSTACLE;
    assert_eq!(game.floor.target(game.player, NORTH_EAST), Some(Cell::at(19, 17)));
    game.floor[Cell::at(18, 17)] = OBSTACLE;
    game.advance(NORTH_EAST);
    assert_eq!((game.player, game.battery, game.step, game.score), (Cell::at(18, 18), 199, 1, 0));
}

#[test]
fn a_cell_scores_once() {
    let mut game = game_at(18, 18);
    let scores = [EAST, WEST, EAST, EAST].map(|action| {
        game.advance(action);
        (game.score, game.cleaned)
    });
    assert_eq!(scores, [(1, true), (1, false), (1, false), (2, true)]);
}

#[test]
fn the_last_unit_reaches_a_charger_and_only_entering_counts() {
    let mut game = game_at(4, 2);
    game.battery = 1;
    game.advance(WEST);
    assert_eq!((game.ending, game.battery, game.charges), (None, 200, 1));
    game.advance(WEST);
    assert_eq!((game.battery, game.charges), (200, 1));

    let mut game = game_at(5, 2);
    game.battery = 1;
    game.advance(WEST);
    assert_eq!(game.ending, Some(Ending::FlatBattery));
}

#[test]
fn a_collision_counts_before_and_after_the_robots_move_and_beats_the_clock() {
    let mut robot_struck = 0;
    for index in 0..40 {
        let positioned = |x| {
            let mut game = game_at(x, 5);
            game.max_step = index + 1;
            (0..index).for_each(|_| game.advance(NORTH));
            (game.player, game.robots[0]) = (Cell::at(x, 5), Cell::at(42, 5));
            game.advance(EAST);
            game
        };
        assert_eq!(positioned(40).ending, Some(Ending::Collision));
        let game = positioned(39);
        let touching = game.player.distance(game.robots[0]) <= 1;
        assert_eq!(game.ending, Some(if touching { Ending::Collision } else { Ending::TimeUp }));
        robot_struck += i32::from(touching);
    }
    assert!((5..30).contains(&robot_struck), "3 of its 8 moves touch; {robot_struck} of 40 did");
}

#[test]
fn robots_roam_their_square_and_clean_for_nobody() {
    let mut game = game_at(1, 20);
    let mut furthest = 0;
    for _ in 0..2000 {
        let before = game.robots[0];
        game.advance(WEST);
        assert_eq!((before.distance(game.robots[0]), game.floor[game.robots[0]]), (1, CLEAN));
        furthest = furthest.max(game.robots[0].distance(game.robot_starts[0]));
    }
    assert_eq!((furthest, game.score), (REACH, 0));
}

#[test]
fn generated_maps_meet_the_rules_and_never_change() {
    let mut sizes = Vec::new();
    for map in (1..=20).map(Map::generated) {
        assert!(FLOOR_SHARE.contains(&(map.floor_cells.len() as f64 / 16384.0)));
        // Every cell lies in an open 3x3 square, and those connect: no passage is narrower.
        let mut centres = Floor::default();
        let roomy = |cell: &Cell| cell.square(1).all(|cell| map.floor.is_open(cell));
        map.floor.open_cells().filter(roomy).for_each(|cell| centres[cell] = DIRTY);
        let mut distances = Distances::default();
        distances.measure(&centres, [map.charger_sites[0]]);
        let reached = |cell| distances.from(cell) != Distances::UNREACHABLE;
        assert!(map.floor.open_cells().all(|cell| cell.square(1).any(reached)), "{}", map.name);
        assert!(map.charger_sites.iter().all(roomy));
        map.check_room(4, 4).unwrap();
        for (at, site) in map.robot_sites.iter().enumerate() {
            assert!(site.clearance(map.robot_sites[..at].to_vec()) > 2 * REACH);
        }
        sizes.push(map.floor_cells.len());
    }
    // Stored policies were scored on these maps.
    let known = [
        6584, 6540, 6847, 6934, 5856, 7267, 7674, 7240, 7749, 6868, 7023, 7834, 7058, 7704, 7373,
        7132, 7413, 5799, 7648, 7673,
    ];
    assert_eq!(sizes, known);
}

#[test]
fn episodes_start_clear_and_draw_their_chargers() {
    let map = Map::generated(1);
    let mut game = Game::new(&Settings { charger_count: 1, ..Settings::default() });
    let mut uses = [0; 4];
    for index in 0..200 {
        game.start(&map, &Episode::training(0, index));
        assert!(game.player.clearance(game.robots.clone()) > 5);
        assert!(game.player.distance(game.chargers[0]) > 1);
        let dirt = map.floor_cells.iter().filter(|&&cell| game.floor[cell] == DIRTY).count();
        assert_eq!(dirt as i32, game.total_dirt);
        uses[map.charger_sites.iter().position(|&site| site == game.chargers[0]).unwrap()] += 1;
    }
    assert!(uses.iter().all(|uses| (30..70).contains(uses)), "{uses:?}");
}

#[test]
fn the_splits_play_different_maps() {
    let maps = |task: &mut Task, split, count| -> Vec<String> {
        let name = |index| scripted(task, Episode::held_out(split, index)).scenario.unwrap();
        (0..count).map(name).map(|name| name.replace("map ", "")).collect()
    };
    let mut in_turn = task(json!({ "map": [7, 2], "max_step": 1 }));
    assert_eq!(maps(&mut in_turn, Split::Train, 3), ["7", "2", "7"]);
    assert_eq!(maps(&mut in_turn, Split::Test, 6), ["11", "12", "13", "14", "15", "11"]);
    assert_eq!(maps(&mut in_turn, Split::Validation, 5), ["16", "17", "18", "19", "20"]);
    let mut drawn = task(json!({ "map": [7, 2], "max_step": 1, "map_random": true }));
    let drawn = maps(&mut drawn, Split::Train, 30).concat();
    assert!(drawn.contains("77") && drawn.contains("22"), "{drawn}");
}

#[test]
fn the_search_for_dirt_agrees_with_full_distances() {
    let mut stream = random::stream(0, "test", 0);
    let (map, mut search, mut distances) =
        (parse(TWO_ROOMS).unwrap(), DirtSearch::default(), Distances::default());
    for _ in 0..40 {
        let mut any_cell = || map.floor_cells[stream.random_range(0..map.floor_cells.len())];
        let (start, dirt) = (any_cell(), [any_cell(), any_cell(), any_cell()]);
        let mut floor = map.floor.clone();
        map.floor_cells.iter().filter(|c| !dirt.contains(c)).for_each(|&c| floor[c] = CLEAN);
        distances.measure(&floor, dirt);
        let lead = search.nearest(&floor, start);
        assert_eq!(i32::from(lead.moves), distances.from(start));
        for (action, to) in floor.moves(start) {
            assert_eq!(lead.begins_with(action), distances.from(to) < distances.from(start));
        }
    }
}

#[test]
fn the_script_recharges_and_the_reward_adds_up() {
    let mut task = task(json!({}));
    let record = scripted(&mut task, Episode::held_out(Split::Validation, 0));
    let (score, dirt) = (signal(&task, "score")[0], signal(&task, "total_dirt")[0]);
    assert!(!record.terminated && score > 800.0 && signal(&task, "charges")[0] >= 4.0);
    assert!((record.total_reward() - (0.1 * score - 1.0 + 5.0 + 5.0 * score / dirt)).abs() < 1e-9);
    assert!(task.render().unwrap().unwrap().contains(&format!("{score} cells cleaned")));

    task.reset(Episode::held_out(Split::Validation, 0)).unwrap();
    while task.step(&[0.0]).unwrap().status == Status::Running {}
    assert_eq!(task.terms()[2], -2.0);
}

#[test]
fn the_mask_is_true_only_on_request() {
    for true_mask in [false, true] {
        let mut task = task(json!({ "true_mask": true_mask }));
        task.reset(Episode::held_out(Split::Validation, 1)).unwrap();
        while signal(&task, "view")[10 * 21 + 11] != 0.0 {
            task.step(&[EAST as f64]).unwrap();
        }
        assert_eq!(task.percept().mask.first().copied(), true_mask.then_some(false));
        assert_eq!(task.percept().observation[61], f32::from(!true_mask));
    }
}

#[test]
fn the_69_features_of_a_known_view() {
    let blueprint = blueprint(json!({}), "vacuum-baseline").unwrap();
    let spec = &blueprint.spec().env;
    let mut wiring = Wiring::new(spec);
    let mut observer = crate::features::Features::new(Default::default(), &mut wiring).unwrap();
    let mut signals = vec![1.0; spec.schema.width()];
    for (name, at, value) in [
        // Dirt 6 cells north, behind an obstacle, and at 3 east and 4 south.
        ("view", 4 * 21 + 10, 2.0),
        ("view", 9 * 21 + 10, 0.0),
        ("view", 14 * 21 + 13, 2.0),
        ("step", 0, 500.0),
        ("battery", 0, 50.0),
        ("score", 0, 100.0),
        ("total_dirt", 0, 800.0),
        ("position", 0, 32.0),
        ("position", 1, 64.0),
    ] {
        signals[spec.schema.find(name).unwrap().0.range().start + at] = value;
    }

    let mut expected = vec![0.5; 49];
    expected[2 * 7 + 3] = 0.0;
    expected.extend([0.25, 0.25, 0.125, 0.875, 0.25, 0.5, 0.2, 1.0, 1.0, 1.0, 5.0 / 180.0, 1.0]);
    expected.extend([1.0; 8]);
    let mut observation = [0.0; 69];
    observer.reset(Signals::new(&signals), &mut observation).unwrap();
    assert_eq!(observation[..], expected);
    observer.observe(Signals::new(&signals), Tick::Decide, &mut observation).unwrap();
    assert_eq!(observation[60], 0.0);
}

#[test]
fn following_the_navigator_finds_a_charger_through_unseen_rooms() {
    let settings = json!({ "battery_max": 999, "robot_count": 1, "charger_count": 1 });
    let blueprint = blueprint(settings, "vacuum-navigator").unwrap();
    let mut task = blueprint.task().unwrap();
    for index in 0..5 {
        task.reset(Episode::held_out(Split::Validation, index)).unwrap();
        while signal(&task, "charges") == [0.0] {
            let moves = task.percept().observation.chunks(6).take(8);
            let merits: Vec<f32> =
                moves.map(|m| m[4] - m[0] - 9.0 * f32::from(m[5] > 0.5)).collect();
            let best = (0..8).max_by(|&a, &b| merits[a].total_cmp(&merits[b])).unwrap();
            assert_eq!(task.step(&[best as f64]).unwrap().status, Status::Running);
        }
        assert!(signal(&task, "step")[0] < 500.0);
    }
}

#[test]
fn env_conf_is_read_and_checked() {
    let conf = sample("env_conf.toml");
    let mut task = task(json!({ "conf": conf, "max_step": 500 }));
    task.reset(Episode::training(0, 0)).unwrap();
    assert_eq!((signal(&task, "battery"), signal(&task, "robots").len()), (vec![300.0], 4));
    assert!(refusal(json!({ "conf": conf, "max_step": 9 })).contains("give only one"));
    assert!(refusal(json!({ "battery_max": 99 })).contains("`env.battery_max` must be from 100"));

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("train.toml");
    for (line, complaint) in [
        ("map = [1, 11]", "`env_conf.map[1]` must be from 1 to 10, not 11"),
        ("map = []", "`env_conf.map` lists 0"),
        ("robot_count = 0", "`env_conf.robot_count` must be from 1 to 4, not 0"),
        ("charger_count = 5", "`env_conf.charger_count` must be from 1 to 4"),
        ("max_step = -1", "`env_conf.max_step` must be from 1 to 2000"),
        ("battery_max = 1000", "`env_conf.battery_max` must be from 100 to 999"),
        ("batery_max = 300", "unknown field `batery_max`"),
        ("map_random = 'yes'", "line 2"),
    ] {
        std::fs::write(&path, format!("[env_conf]\n{line}\n")).unwrap();
        let message = refusal(json!({ "conf": path }));
        assert!(message.contains("train.toml") && message.contains(complaint), "{message}");
    }
}

#[test]
fn text_maps_are_read_however_they_are_saved() {
    let clean = parse(TWO_ROOMS).unwrap();
    assert_eq!(clean.charger_sites, [Cell::at(2, 2), Cell::at(45, 23)]);
    let messy = format!("\u{feff}\r\n{}\r\n", TWO_ROOMS.replace('\n', "  \r\n"));
    assert_eq!(parse(&messy).unwrap().floor, clean.floor);

    let files = json!([sample("two-rooms.txt")]);
    let mut task = task(json!({ "map_files": files, "charger_count": 2, "robot_count": 1 }));
    let record = scripted(&mut task, Episode::held_out(Split::Test, 0));
    assert!(record.scenario.unwrap().ends_with("two-rooms.txt"));
    assert!(refusal(json!({ "map_files": files })).contains("`env.charger_count` is 4, but"));
}

#[test]
fn a_map_that_the_test_shares_is_declared_whatever_its_name() {
    let folder = tempfile::tempdir().unwrap();
    let [copy, other] = ["copy.txt", "other.txt"].map(|name| folder.path().join(name));
    std::fs::write(&copy, TWO_ROOMS.replace('\n', "\r\n")).unwrap();
    std::fs::write(&other, TWO_ROOMS.lines().rev().collect::<Vec<_>>().join("\n")).unwrap();
    let spec = |mut settings: Value| {
        (settings["charger_count"], settings["robot_count"]) = (json!(2), json!(1));
        task(settings).spec().env.clone()
    };
    let own = [sample("two-rooms.txt")];
    assert_eq!((spec(json!({})).overlap, spec(json!({})).portions.len()), (None, 20));
    assert!(spec(json!({ "map_files": own })).overlap.unwrap().contains("as training does"));
    let copied = spec(json!({ "validation_map_files": own, "test_map_files": [copy] }));
    assert!(copied.overlap.unwrap().contains("copy.txt, as validation does"));
    let apart = spec(json!({ "map_files": own, "test_map_files": [&other] }));
    assert_eq!((apart.overlap, apart.warnings.len()), (None, 1));
    assert_eq!((apart.portions[2].split, &apart.portions[2].files), (Split::Test, &vec![other]));
}

#[test]
fn following_the_teacher_is_playing_the_script_and_the_score_is_the_cells_cleaned() {
    let (mut task, episode) = (task(json!({ "max_step": 300 })), Episode::held_out(Split::Test, 1));
    let played = scripted(&mut task, episode);
    task.reset(episode).unwrap();
    let (mut action, mut cleaned, mut status) = ([0.0], 0.0, Status::Running);
    while status == Status::Running {
        task.suggest("scripted", &mut action).unwrap();
        status = task.step(&action).unwrap().status;
        cleaned += signal(&task, "cleaned")[0];
    }
    assert_eq!(task.record().unwrap(), played);
    assert_eq!(cleaned, played.metrics[2].value());
}

#[test]
fn every_setting_changes_what_is_played() {
    let mut registry = Registry::empty();
    crate::register(&mut registry).unwrap();
    let play = |part: &str, key: &str, value: Option<&Value>| {
        let mut settings = json!({
            "env": { "max_step": 150, "battery_max": 100, "charger_count": 2, "robot_count": 1 },
            "reward": {},
        });
        if key == "conf" {
            settings["env"] = json!({});
        }
        if let Some(value) = value {
            settings[part][key] = value.clone();
        }
        let mut config = TaskConfig::with("vacuum", settings["env"].take());
        config.obs = Some(Choice::new("vacuum-baseline", Value::Null));
        config.reward = Some(Choice::new("vacuum", settings["reward"].take()));
        let mut task = registry.blueprint(&config).unwrap().with_all_signals().task().unwrap();
        [Split::Train, Split::Validation, Split::Test].map(|split| {
            // The script lasts to the end, and a robot that only drives east does not.
            let won = scripted(&mut task, Episode::held_out(split, 1));
            task.reset(Episode::held_out(split, 2)).unwrap();
            while task.step(&[EAST as f64]).unwrap().status == Status::Running {}
            (won, task.record().unwrap(), task.percept().signals.buffer().to_vec())
        })
    };
    let files = json!([sample("two-rooms.txt")]);
    let changes = json!({
        "env": {
            "conf": sample("env_conf.toml"), "map": [4], "map_random": true, "robot_count": 2,
            "charger_count": 1, "max_step": 149, "battery_max": 101, "true_mask": true,
            "map_files": files, "validation_map_files": files, "test_map_files": files,
        },
        "reward": { "cleaned": 1, "step": 1, "win": 1, "fail": 1 },
    });
    let env = &registry.get::<EnvEntry>("vacuum").unwrap().catalog;
    let reward = &registry.get::<RewardEntry>("vacuum").unwrap().catalog;
    for (part, catalog) in [("env", env), ("reward", reward)] {
        for key in catalog.schema["properties"].as_object().unwrap().keys() {
            let change = changes[part].get(key).unwrap_or_else(|| panic!("{key} is not tried"));
            assert!(play(part, key, Some(change)) != play(part, key, None), "{part}.{key}");
        }
    }
    assert!(registry.all::<ObserverEntry>().all(|observer| observer.catalog.list().is_empty()));
}

#[test]
fn a_bad_text_map_is_refused_with_its_line() {
    for (text, complaint) in [
        ("", "flat.txt has no charger"),
        ("...\n.C.\n..x", "line 3: cell 3 is 'x'"),
        ("...\n.C..\n...", "line 2: the row has 4 cells"),
        ("\n#..\n.C.\n...", "line 3: cell 2 is a charger's centre"),
        ("...#.\n.C.#.\n...#.", "line 1: cell 5 is floor that cannot be reached"),
        (&".".repeat(129), "line 1: a map is at most 128x128"),
        (&".\n".repeat(129), "line 129: a map is at most 128x128"),
    ] {
        let message = parse(text).err().unwrap().to_string();
        assert!(message.contains(complaint), "{message}");
    }
    let message = parse("...\n.C.\n...").unwrap().check_room(1, 1).unwrap_err().to_string();
    assert!(message.contains("leaves the player nowhere"), "{message}");
}

#[test]
fn a_damaged_text_map_is_refused_or_plays() {
    let mut stream = random::stream(0, "damage", 0);
    let mut played = 0;
    for index in 0..150 {
        let mut bytes = TWO_ROOMS.as_bytes().to_vec();
        for _ in 0..stream.random_range(1..4) {
            let at = stream.random_range(0..bytes.len());
            match stream.random_range(0..10) {
                0 => bytes.truncate(at + 1),
                1 => bytes[at] = stream.random(),
                _ => bytes[at] = b"###..C\n "[stream.random_range(0..8)],
            }
        }
        let map = Text::decode("flat.txt", bytes).and_then(|text| Map::parse(&text));
        match map.and_then(|map| map.check_room(1, 1).map(|()| map)) {
            Err(error) => assert!(error.to_string().contains("flat.txt"), "{error}"),
            Ok(map) => {
                let settings = Settings { robot_count: 1, charger_count: 1, ..Settings::default() };
                let mut game = Game::new(&settings);
                game.start(&map, &Episode::training(0, index));
                while game.ending.is_none() {
                    game.advance(stream.random_range(0..8));
                    assert!(map.floor.is_open(game.player) && map.floor.is_open(game.robots[0]));
                }
                played += 1;
            }
        }
    }
    assert!((20..130).contains(&played), "{played}");
}

use std::path::{Path, PathBuf};

use rlgrid_core::settings::merge;
use rlgrid_core::*;
use rlgrid_topology::Topology;
use serde_json::{Value, json};

pub const CASE5: &str = "topology-case5";
pub const CASE14: &str = "topology-case14";

pub fn blueprint(config: &TaskConfig) -> Result<Blueprint> {
    Registry::linked()?.blueprint(config).map(Blueprint::with_all_signals)
}

/// A task with every signal, at the start of test episode 0.
pub struct Play(pub Task);

impl Play {
    pub fn of(config: &TaskConfig) -> Result<Self> {
        let mut task = blueprint(config)?.task()?;
        task.reset(Episode::held_out(Split::Test, 0))?;
        Ok(Self(task))
    }

    pub fn new(env: &str, settings: Value) -> Self {
        Self::of(&TaskConfig::with(env, settings)).unwrap()
    }

    pub fn direct(env: &str, mut settings: Value) -> Self {
        merge(&mut settings, &json!({ "actions": "direct" }));
        Self::new(env, settings)
    }

    pub fn get(&self, signal: &str) -> Vec<f64> {
        self.0.percept().signals[self.0.spec().env.schema.find(signal).unwrap().0].to_vec()
    }

    pub fn one(&self, signal: &str) -> f64 {
        self.get(signal)[0]
    }

    pub fn constant(&self, name: &str) -> Vec<f64> {
        self.0.spec().env.schema.constant(name).unwrap().to_vec()
    }

    /// A direct action, from values per substation (0 leave, 1, 2, -1) and per line (1, -1).
    pub fn action(&self, substations: &[(usize, &[i64])], lines: &[(usize, i64)]) -> Vec<f64> {
        let places = self.constant("position_substation");
        let mut action = vec![0.0; self.0.spec().env.actions.width()];
        for &(substation, busbars) in substations {
            let first = places.iter().position(|&at| at == substation as f64).unwrap();
            for (slot, &busbar) in action[first..].iter_mut().zip(busbars) {
                *slot = if busbar < 0 { 3.0 } else { busbar as f64 };
            }
        }
        for &(line, status) in lines {
            action[places.len() + line] = if status < 0 { 2.0 } else { 1.0 };
        }
        action
    }

    pub fn act(&mut self, substations: &[(usize, &[i64])], lines: &[(usize, i64)]) -> Outcome {
        self.0.step(&self.action(substations, lines)).unwrap()
    }

    pub fn idle(&mut self) -> Outcome {
        self.act(&[], &[])
    }

    /// Plays a whole test episode with a baseline.
    pub fn finish(&mut self, baseline: &str, episode: u64) -> EpisodeRecord {
        self.0.reset(Episode::held_out(Split::Test, episode)).unwrap();
        while self.0.play(baseline).unwrap().status == Status::Running {}
        self.0.record().unwrap()
    }

    pub fn metric(&self, record: &EpisodeRecord, name: &str) -> f64 {
        record.metrics[self.0.spec().metrics.iter().position(|m| m.name == name).unwrap()].value()
    }
}

#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64], tolerance: f64, what: &str) {
    assert_eq!(found.len(), expected.len(), "{what}");
    let close = found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(close, "{what}:\n{found:?}\n{expected:?}");
}

/// Case5 as a Grid2Op folder, with one chronic `00` of 12 equal rows in plain CSV.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub const ROWS: usize = 12;
    pub const LOADS: &str = "load_0_0;load_3_1;load_4_2";

    pub fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        let env = Topology::open(CASE5, &json!({ "generator": { "chronics": 1, "days": 1 } }));
        env.unwrap().write_folder(&folder.path(""), &[]).unwrap();
        folder.series("load_p", Self::LOADS, |_| "8.0;7.0;6.5");
        folder.series("load_q", Self::LOADS, |_| "5.5;5.0;4.5");
        folder.series("prod_p", "gen_0_0;gen_1_1", |_| "4.0;18.0");
        folder.series("prod_v", "gen_0_0;gen_1_1", |_| "102.0;102.0");
        folder
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join("env").join(name)
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn replace(&self, name: &str, from: &str, to: &str) {
        assert!(self.read(name).contains(from), "{name} lacks {from}");
        self.write(name, self.read(name).replacen(from, to, 1));
    }

    pub fn series<'a>(&self, stem: &str, header: &'a str, row: impl Fn(usize) -> &'a str) {
        let lines: Vec<_> = [header].into_iter().chain((0..Self::ROWS).map(row)).collect();
        self.write(&format!("chronics/00/{stem}.csv"), lines.join("\n"));
    }

    pub fn remove(&self, name: &str) {
        std::fs::remove_file(self.path(name)).unwrap();
    }

    /// Replaces a table of `grid.json` with one of a single row.
    pub fn add_table(&self, name: &str, row: Value) {
        let (columns, cells): (Vec<_>, Vec<_>) = row.as_object().unwrap().iter().unzip();
        let mut grid: Value = serde_json::from_str(&self.read("grid.json")).unwrap();
        let table = json!({ "columns": columns, "index": [0], "data": [cells] });
        grid["_object"][name] = json!({ "_object": table.to_string() });
        self.write("grid.json", grid.to_string());
    }

    /// Adds to `config.py`, where a later key replaces an earlier one.
    pub fn add_setting(&self, setting: &str) {
        const LAST_KEY: &str = "\"thermal_limits\"";
        self.replace("config.py", LAST_KEY, &format!("{setting},\n{LAST_KEY}"));
    }

    /// One that can afford attacks of 3 steps, with a cooldown of 5.
    pub fn add_opponent(&self, class: &str, options: &str) {
        self.add_setting(&format!(
            "'opponent_class': {class}, 'opponent_action_class': PowerlineSetAction, \
             'opponent_budget_class': BaseActionBudget, 'opponent_init_budget': 1e6, \
             'opponent_attack_duration': 3, 'opponent_attack_cooldown': 5, 'kwargs_opponent': {options}"
        ));
    }

    /// Two zones, of which the first has the lines to substation 4, and a budget of two alarms.
    pub fn add_alarms(&self) {
        self.write(
            "alerts_info.json",
            r#"{"fixed": {"west": [0, 1, 2, 4, 5, 6], "east": [3, 7]}}"#,
        );
        self.add_setting(
            "'has_attention_budget': True, 'kwargs_attention_budget': \
             {'max_budget': 3, 'budget_per_ts': 1 / 192, 'alarm_cost': 1, 'init_budget': 2}",
        );
    }

    /// A unit of 1 MWh, which starts half full.
    pub fn add_storage(&self) {
        self.add_table("storage", json!({ "bus": 2 }));
        let header = "name,Emax,Emin,max_p_prod,max_p_absorb,power_loss,charging_efficiency,discharging_efficiency";
        self.write(
            "storage_units_charac.csv",
            format!("{header}\nstorage_2_0,1,0,6,6,0.12,0.8,0.5"),
        );
    }

    /// Replaces the series with so many chronics of these loads.
    pub fn chronics(&self, count: usize, rows: usize, load_mw: impl Fn(usize, usize) -> f64) {
        std::fs::remove_dir_all(self.path("chronics")).unwrap();
        for id in 0..count {
            let lines = (0..rows).map(|row| format!("\n{0};{0};{0}", load_mw(id, row)));
            self.write(
                &format!("chronics/{id:02}/load_p.csv"),
                Self::LOADS.to_owned() + &lines.collect::<String>(),
            );
        }
    }

    pub fn play(&self, settings: Value) -> Play {
        let mut all = self.settings();
        merge(&mut all, &settings);
        Play::new("topology", all)
    }

    /// The settings under which these are the actions.
    pub fn listing(&self, actions: Value) -> Value {
        self.write("actions.json", actions.to_string());
        json!({ "data": self.path(""), "actions": "listed", "action_list": self.path("actions.json"), "gate": false })
    }

    pub fn settings(&self) -> Value {
        json!({ "data": self.path(""), "actions": "direct" })
    }

    pub fn open(&self) -> Result<Play> {
        Play::of(&TaskConfig::with("topology", self.settings()))
    }
}

/// The signals that `simulate` gives for an action at the start of test episode 0.
pub fn simulated(settings: &Value, action: &[f64]) -> impl Fn(&str) -> Vec<f64> + use<> {
    let mut env = Topology::open("topology", settings).unwrap();
    let schema = env.spec().schema;
    let mut signals = vec![0.0; schema.width()];
    let mut frame = Frame::new(&mut signals, &mut []);
    env.reset(&Episode::held_out(Split::Test, 0), &mut frame).unwrap();
    env.simulate(Action::new(action), &mut frame).unwrap();
    move |name| signals[schema.find(name).unwrap().0.range()].to_vec()
}

use std::fmt::Write;
use std::path::PathBuf;

use rlgrid_core::{
    Blueprint, Choice, Episode, EpisodeRecord, Registry, Result, Split, Status, Task, TaskConfig,
    settings,
};
use serde_json::{Value, json};

/// Settings, and a folder for the files that they name.
pub struct Setup {
    folder: tempfile::TempDir,
    name: &'static str,
    env: Value,
    obs: Option<Choice>,
    reward: Option<Choice>,
}

impl Setup {
    pub fn new(env: Value) -> Self {
        Self { folder: tempfile::tempdir().unwrap(), name: "cluster", env, obs: None, reward: None }
    }

    pub fn jobs(env: Value) -> Self {
        Self { name: "cluster-jobs", ..Self::new(env) }
    }

    pub fn set(mut self, more: Value) -> Self {
        settings::merge(&mut self.env, &more);
        self
    }

    /// Writes a file named after the setting `key`, and sets it.
    pub fn file(self, key: &str, contents: impl AsRef<[u8]>) -> Self {
        let path = self.folder.path().join(key);
        std::fs::write(&path, contents).unwrap();
        self.set(json!({ key: path }))
    }

    /// With PowerSched's observer and reward.
    pub fn powersched(self, weights: Value) -> Self {
        let obs = Some(Choice::new("powersched", Value::Null));
        Self { obs, reward: Some(Choice::new("powersched", weights)), ..self }
    }

    pub fn reward(self, name: &str, settings: Value) -> Self {
        Self { reward: Some(Choice::new(name, settings)), ..self }
    }

    pub fn blueprint(&self) -> Result<Blueprint> {
        let mut config = TaskConfig::with(self.name, self.env.clone());
        (config.obs, config.reward) = (self.obs.clone(), self.reward.clone());
        Ok(Registry::linked()?.blueprint(&config)?.with_all_signals())
    }

    pub fn refusal(&self) -> String {
        self.blueprint().err().expect("it was accepted").to_string()
    }

    /// The first test episode, reset.
    pub fn start(&self) -> Task {
        let mut task = self.blueprint().unwrap_or_else(|error| panic!("{error}")).task().unwrap();
        task.reset(Episode::held_out(Split::Test, 0)).unwrap();
        task
    }
}

pub fn signals<'a>(task: &'a Task, name: &str) -> &'a [f64] {
    let (signal, _) = task.spec().env.schema.find(name).unwrap();
    &task.percept().signals.buffer()[signal.range()]
}

pub fn signal(task: &Task, name: &str) -> f64 {
    signals(task, name)[0]
}

/// The notes and warnings, a line each.
pub fn remarks(task: &Task) -> String {
    [&task.spec().env.notes[..], &task.spec().env.warnings].concat().join("\n")
}

/// Plays a baseline to the end of the episode, and shows `watch` every hour.
pub fn play(task: &mut Task, baseline: &str, mut watch: impl FnMut(&Task)) -> EpisodeRecord {
    while task.play_watched(baseline, &mut watch).unwrap().status == Status::Running {}
    task.record().unwrap()
}

pub fn metric(task: &Task, record: &EpisodeRecord, name: &str) -> f64 {
    let at = task.spec().metrics.iter().position(|metric| metric.name == name);
    record.metrics[at.unwrap_or_else(|| panic!("no metric {name}"))].value()
}

/// The plain CSV of the jobs `[duration, nodes, cores]` that arrive in each hour.
pub fn script(arrivals: &[Vec<[u32; 3]>]) -> String {
    let mut text = "hour,duration,nodes,cores\n".to_owned();
    for (hour, jobs) in arrivals.iter().enumerate() {
        for [duration, nodes, cores] in jobs {
            writeln!(text, "{hour},{duration},{nodes},{cores}").unwrap();
        }
    }
    text
}

/// Some weeks of prices from a day's midnight on, each time followed by `offset`.
pub fn hourly_prices(day: &str, weeks: i64, offset: &str, price: impl Fn(i64) -> f64) -> String {
    let start = day.parse::<chrono::NaiveDate>().unwrap().and_time(chrono::NaiveTime::MIN);
    let row =
        |hour| format!("{}{offset},{}\n", start + chrono::TimeDelta::hours(hour), price(hour));
    format!("time,price\n{}", (0..168 * weeks).map(row).collect::<String>())
}

/// A dump with a job in each hour of some weeks from a day's midnight on.
pub fn hourly_jobs(day: &str, weeks: i64, cpus: impl Fn(i64) -> u32) -> String {
    let start = day.parse::<chrono::NaiveDate>().unwrap().and_time(chrono::NaiveTime::MIN);
    let row =
        |hour| format!("{hour}|{}|5000|{}|1\n", start + chrono::TimeDelta::hours(hour), cpus(hour));
    let rows = (0..168 * weeks - 1).map(row);
    format!("JobID|Submit|ElapsedRaw|NCPUS|NNodes\n{}", rows.collect::<String>())
}

/// A smooth day of prices.
pub fn wave(hour: i64) -> f64 {
    (80.0 + 30.0 * (hour as f64 * std::f64::consts::PI / 12.0).sin()).round()
}

pub fn reference_file(name: &str) -> PathBuf {
    let folder = std::env::var_os("RLG_REFERENCE_DATA").expect("set RLG_REFERENCE_DATA");
    PathBuf::from(folder).join("cluster").join(name)
}

#[track_caller]
pub fn assert_near(got: f64, expected: f64, tolerance: f64, what: impl std::fmt::Display) {
    assert!((got - expected).abs() <= tolerance, "{what}: {got}, but expected {expected}");
}

use rlgrid_core::{Blueprint, Episode, Registry, Result, Split, Status, Task, TaskConfig};
use serde_json::{Value, json};
use tempfile::TempDir;

/// One device of each kind. Its actions are the tap, the bank, the battery and the inverter.
pub const FEEDER: &str = "
New Circuit.c basekv=12.47 bus1=sub
New Transformer.reg buses=[sub head] kvs=[12.47 12.47] kva=10000 xhl=0.1
New RegControl.reg transformer=reg winding=2 vreg=120 band=2 ptratio=60
New Line.l bus1=head bus2=end r1=2 x1=4 r0=2 x0=4 c1=0 c0=0
New LoadShape.day npts=4 interval=6 mult=[0.5 0.8 1 0.4]
New LoadShape.sun npts=4 interval=6 mult=[0.25 1 0.25 0]
New Load.l bus1=end kw=2000 kvar=800 daily=day
New Capacitor.c bus1=end kvar=600 numsteps=3 states=[0 0 0]
New Storage.s bus1=end kwrated=200 kwhrated=2000 %idlingkw=0
New PVSystem.p bus1=end pmpp=480 kva=500 kvarmax=200 pf=0.9 %cutin=0 %cutout=0 daily=sun
Set VoltageBases=[12.47]
";
pub const REST: [f64; 4] = [2.0, 3.0, 4.0, 4.0];

/// [`FEEDER`] in a file, after some edits.
pub struct Feeder(TempDir);

impl Feeder {
    pub fn new(edits: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("f.dss"), format!("{FEEDER}{edits}")).unwrap();
        Self(folder)
    }

    /// In steps of 6 hours, unless the settings say otherwise.
    pub fn config(&self, settings: Value) -> TaskConfig {
        let feeder = self.0.path().join("f.dss");
        let mut all = json!({ "feeder": feeder, "step_seconds": 21_600, "tolerance_pu": 1e-9 });
        rlgrid_core::settings::merge(&mut all, &settings);
        TaskConfig::with("voltvar", all)
    }

    pub fn start(&self, settings: Value) -> Task {
        start(&self.config(settings))
    }
}

pub fn blueprint(config: &TaskConfig) -> Result<Blueprint> {
    Registry::linked()?.blueprint(config)
}

/// A task at the start of its first test episode.
pub fn start(config: &TaskConfig) -> Task {
    let mut task = blueprint(config).unwrap().with_all_signals().task().unwrap();
    task.reset(Episode::held_out(Split::Test, 0)).unwrap();
    task
}

pub fn signal(task: &Task, name: &str) -> Vec<f64> {
    task.percept().signals[task.spec().env.schema.find(name).unwrap().0].to_vec()
}

pub fn scalar(task: &Task, name: &str) -> f64 {
    signal(task, name)[0]
}

/// Plays a baseline to the day's end, and gives a signal at each step.
pub fn trace(task: &mut Task, baseline: &str, name: &str) -> Vec<f64> {
    let mut values = Vec::new();
    loop {
        let status = task.play(baseline).unwrap().status;
        values.push(scalar(task, name));
        if status != Status::Running {
            return values;
        }
    }
}

pub fn metric(task: &mut Task, name: &str) -> f64 {
    let at = task.spec().metrics.iter().position(|metric| metric.name == name).unwrap();
    task.record().unwrap().metrics[at].value()
}

#[track_caller]
pub fn assert_close(got: &[f64], expected: &[f64], tolerance: f64) {
    let close = got.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(close && got.len() == expected.len(), "got {got:?}, expected {expected:?}");
}

#[track_caller]
pub fn assert_refused(config: &TaskConfig, words: &[&str]) {
    let message = blueprint(config).err().expect("the settings were accepted").to_string();
    assert!(words.iter().all(|word| message.contains(word)), "`{message}` lacks one of {words:?}");
}

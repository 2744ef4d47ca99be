//! A Grid2Op folder with any one file replaced is refused or plays. The first line names the file.

#![no_main]

use std::sync::LazyLock;

use rlgrid_topology::Topology;
use serde_json::json;
use tempfile::TempDir;

const FILES: [&str; 13] = [
    "config.py",
    "grid.json",
    "parameters.json",
    "prods_charac.csv",
    "difficulty_levels.json",
    "alerts_info.json",
    "grid_forecast.json",
    "actions.json",
    "chronics/0000/init_state.json",
    "chronics/0000/load_p.csv",
    "chronics/0000/maintenance.csv",
    "chronics/0000/start_datetime.info",
    "chronics/0000/time_interval.info",
];

static SCRATCH: LazyLock<TempDir> = LazyLock::new(|| {
    let scratch = tempfile::tempdir().unwrap();
    let settings = json!({ "generator": { "chronics": 1, "days": 1 } });
    let case5 = Topology::open("topology-case5", &settings).unwrap();
    case5.write_folder(&scratch.path().join("env"), &["0000".to_owned()]).unwrap();
    scratch
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let named = |name| Some((name, bytes.strip_prefix(format!("{name}\n").as_bytes())?));
    let Some((name, text)) = FILES.into_iter().find_map(named) else { return };
    let folder = SCRATCH.path().join("env");
    let (path, original) = (folder.join(name), std::fs::read(folder.join(name)));
    std::fs::write(&path, text).unwrap();
    let mut settings = json!({ "data": folder, "actions": "direct", "window_steps": 8 });
    let mut baseline = "reconnect";
    if name == "actions.json" {
        // The expert then tries every entry at every step.
        (settings["actions"], settings["action_list"]) = (json!("listed"), json!(path));
        (settings["expert"], baseline) = (json!({ "act_rho": 0 }), "expert");
    } else if name == "prods_charac.csv" {
        (settings["expert"], baseline) = (json!({ "act_rho": 0 }), "expert-opf");
    }
    let _ = rlgrid_fuzz::play("topology", settings, baseline);
    match original {
        Ok(original) => std::fs::write(path, original).unwrap(),
        Err(_) => std::fs::remove_file(path).unwrap(),
    }
});

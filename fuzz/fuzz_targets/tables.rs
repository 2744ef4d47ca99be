//! Any table is refused or plays. The first byte says what it is taken for.

#![no_main]

use std::sync::LazyLock;

use rlgrid_fuzz::play;
use serde_json::json;
use tempfile::NamedTempFile;

static FILE: LazyLock<NamedTempFile> = LazyLock::new(|| NamedTempFile::new().unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (Some((kind, text)), path) = (bytes.split_first(), FILE.path()) else { return };
    std::fs::write(path, text).unwrap();
    let cluster = |key: &str| {
        let settings =
            json!({ key: path, "builtin_prices": "sine", "nodes": 16, "queue_slots": 16 });
        play("cluster", settings, "sized")
    };
    let grid =
        |key: &str, value| play("grid-ieee13", json!({ key: value, "episode_seconds": 20 }), "ofo");
    let _ = match kind {
        b'p' => cluster("prices"),
        b'j' => cluster("jobs"),
        b'd' => cluster("durations"),
        b'l' => grid("loads", json!([{ "bus": 680, "csv": path }])),
        b'c' => grid("gpu_curves", json!(path)),
        _ => return,
    };
});

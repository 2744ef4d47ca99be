//! Any table is refused or plays. The first byte says what it is taken for.

#![no_main]

use rlgrid_fuzz::{play, scratch_file};
use serde_json::json;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((kind, text)) = bytes.split_first() else { return };
    let path = scratch_file(text);
    let cluster = |key: &str| {
        let settings = json!({ key: path, "builtin_prices": "sine", "queue_slots": 16 });
        play("cluster", settings, "cheapest-hours")
    };
    let zoned = json!({ "prices": path, "price_zone": "WEST", "time_zone": "America/New_York" });
    let grid =
        |key: &str, value| play("grid-ieee13", json!({ key: value, "episode_seconds": 20 }), "ofo");
    let _ = match kind {
        b'p' => cluster("prices"),
        b'z' => play("cluster", zoned, "sized"),
        b'j' => cluster("jobs"),
        b'd' => cluster("durations"),
        b'l' => grid("loads", json!([{ "bus": 680, "csv": path }])),
        b'c' => grid("gpu_curves", json!(path)),
        _ => return,
    };
});

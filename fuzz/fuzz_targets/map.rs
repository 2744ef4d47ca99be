//! Any text is refused, or is a map for the vacuum.

#![no_main]
#![allow(dead_code, reason = "the plugin is no Rust library, so its modules are compiled in")]

#[path = "../../plugins/vacuum/src/floor_plan.rs"]
mod floor_plan;
#[path = "../../plugins/vacuum/src/grid.rs"]
mod grid;
#[path = "../../plugins/vacuum/src/map.rs"]
mod map;
#[path = "../../plugins/vacuum/src/routes.rs"]
mod routes;

use rlgrid_tables::Text;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = Text::decode("map.txt", bytes.to_vec()).and_then(|text| map::Map::parse(&text));
});

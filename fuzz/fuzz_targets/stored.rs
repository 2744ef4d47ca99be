//! A damaged policy, library or `results.json` is refused or opens.

#![no_main]

use rlgrid_report::Report;
use rlgrid_study::Results;
use rlgrid_fuzz::{REGISTRY, scratch_file};
use rlgrid_grid::internal::Library;
use rlgrid_harness::SavedPolicy;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let path = scratch_file(bytes);
    let _ = SavedPolicy::load(path).and_then(|saved| saved.policy(&REGISTRY));
    let _ = Library::read(path);
    if let Ok(results) = Results::read(path) {
        Report::new(&results).save(tempfile::tempdir().unwrap().path()).unwrap();
    }
});

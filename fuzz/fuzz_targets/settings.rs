//! Any settings are refused, or make a plan or a sweep's trials. The first line says whether they
//! are a file, values of `--set`, or values of `--vary` and `--sum`.

#![no_main]

use rlgrid_study::sweep::{Search, Space};
use rlgrid_core::Result;
use rlgrid_fuzz::{REGISTRY, scratch_file};
use rlgrid_harness::Request;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = read(bytes);
});

fn read(bytes: &[u8]) -> Result<()> {
    if let Some(file) = bytes.strip_prefix(b"file\n") {
        return plan(Request::new().file(scratch_file(file))?);
    }
    let text = String::from_utf8_lossy(bytes);
    let mut lines = text.lines();
    let mut search = Search::default();
    match lines.next() {
        Some("set") => return plan(lines.try_fold(Request::new(), Request::set)?),
        Some("vary") => {}
        Some("draw") => search.samples = Some(5),
        _ => return Ok(()),
    }
    (search.sums, search.vary) = lines.map(str::to_owned).partition(|line| line.contains('+'));
    Space::new(&search)?.points(0).map(drop)
}

fn plan(request: Request) -> Result<()> {
    request.plan(&REGISTRY)?.config().to_toml().map(drop)
}

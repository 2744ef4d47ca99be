//! Loads real libraries: C ones that `cc` builds here, and the Rust one in `plugins/fixtures`.

mod abi_v1;
mod appended;
mod refusals;
mod rust;

use std::env::consts::DLL_EXTENSION;
use std::path::{Path, PathBuf};
use std::process::Command;

use rlgrid_core::{Registry, Result, Task};

/// Builds `source` into a library in `folder`, against the given `rlg.h`.
fn build(folder: &Path, name: &str, header: &str, source: &str) -> PathBuf {
    std::fs::write(folder.join("rlg.h"), header).unwrap();
    std::fs::write(folder.join("plugin.c"), source).unwrap();
    let library = folder.join(name).with_extension(DLL_EXTENSION);
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "plugin.c", "-o"]).arg(&library).current_dir(folder);
    let output = cc.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    library
}

fn load(path: &Path) -> Result<Registry> {
    let mut registry = Registry::linked()?;
    rlgrid_plugin_host::load(&mut registry, path)?;
    Ok(registry)
}

fn signal(task: &Task, name: &str) -> Vec<f64> {
    task.percept().signals[task.spec().env.schema.find(name).unwrap().0].to_vec()
}

#[track_caller]
fn assert_refused<T>(result: Result<T>, words: &[&str]) {
    let message = result.err().expect("it was accepted").to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{words:?} are not in: {message}");
}

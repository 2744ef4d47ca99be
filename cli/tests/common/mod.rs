//! Drives the real binary in a scratch folder.

#![allow(dead_code, reason = "each test file uses its own part")]

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;

/// The library of one of our plugins. Cargo builds them beside the tests, as dev-dependencies.
pub fn built_plugin(name: &str) -> PathBuf {
    let library = format!("{DLL_PREFIX}rlgrid_plugin_{name}{DLL_SUFFIX}");
    std::env::current_exe().unwrap().with_file_name(library)
}

pub struct Sandbox {
    folder: tempfile::TempDir,
    memory_mib: Option<u64>,
}

impl Sandbox {
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), memory_mib: None }
    }

    /// One whose commands have one thread and this much address space.
    #[cfg(target_os = "linux")]
    pub fn with_memory(mib: u64) -> Self {
        Self { memory_mib: Some(mib), ..Self::new() }
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// Compiles a C file under `tests` into a plugin here, with the same stem and the ending `.so`.
    pub fn build_plugin(&self, source: &str, flags: &[&str]) {
        let package = Path::new(env!("CARGO_MANIFEST_DIR"));
        let library = Path::new(source).with_extension("so");
        let mut cc = Command::new("cc");
        cc.args(["-shared", "-fPIC", "-I"]).arg(package.join("../plugins/sdk/include")).args(flags);
        cc.arg(package.join("tests").join(source));
        assert!(
            cc.arg("-o").arg(self.path(library.file_name().unwrap())).status().unwrap().success()
        );
    }

    /// `rlg` with the blank-separated `args`, to be run in the folder.
    pub fn command(&self, args: &str) -> Command {
        // Tests that are slow without optimisation can be given a release build.
        let rlg = std::env::var("RLG_TEST_BINARY");
        let rlg = rlg.as_deref().unwrap_or(env!("CARGO_BIN_EXE_rlg"));
        let mut command = Command::new(if self.memory_mib.is_some() { "sh" } else { rlg });
        if let Some(mib) = self.memory_mib {
            let script = format!(r#"ulimit -v {} && exec "$0" --threads 1 "$@""#, mib << 10);
            command.args(["-c", &script, rlg]);
        }
        command
            .args(args.split_whitespace())
            .current_dir(self.folder.path())
            .env_remove("RLG_PLUGIN_PATH")
            .env_remove("RUST_BACKTRACE");
        command
    }

    /// Standard output and standard error of a command that must exit with `status`.
    pub fn exits(&self, status: i32, args: &str) -> (String, String) {
        let Output { status: got, stdout, stderr } = self.command(args).output().unwrap();
        let (stdout, stderr) =
            (String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap());
        assert_eq!(got.code(), Some(status), "rlg {args}\n{stderr}");
        assert!(!stderr.contains("panicked"), "rlg {args}\n{stderr}");
        (stdout, stderr)
    }

    /// Standard output of a command that must succeed.
    pub fn ok(&self, args: &str) -> String {
        self.exits(0, args).0
    }

    /// The document that a command prints with `--json`.
    pub fn json(&self, args: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{args} --json"))).unwrap()
    }

    /// The JSON Lines that a command prints.
    pub fn lines(&self, args: &str) -> Vec<Value> {
        self.ok(args).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// A command must be refused as bad input, with a message that holds each of `words`.
    pub fn refuses(&self, args: &str, words: &[&str]) {
        let (stdout, stderr) = self.exits(2, args);
        assert_eq!(stdout, "", "rlg {args}");
        for word in words {
            assert!(stderr.contains(word), "rlg {args}\nlacks `{word}`: {stderr}");
        }
    }
}

//! The projects that `rlg plugin new` writes. This crate has no API of its own.
//!
//! A Rust project gets its own copy of the SDK, `rlgrid-core` and `rlgrid-tables`, from sources that
//! those crates embed. It therefore builds with no checkout of `rlg` and none of its crates in a registry.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use include_dir::Dir;
use rlgrid_plugin_sdk::{__private as rlg_core, __sdk as sdk, C_HEADER, Error, Result, require};
use rlgrid_tables::__private as tables;

/// What the templates call themselves.
const PLACEHOLDER: &str = "my-plugin";
const MAX_NAME_LEN: usize = 64;
/// Names that Cargo or the compiler would stumble over.
const RESERVED: [&str; 11] = [
    "alloc",
    "core",
    "crate",
    "rlgrid-core",
    "rlgrid-plugin-sdk",
    "rlgrid-tables",
    "schemars",
    "self",
    "serde",
    "std",
    "super",
];
const CORE_MANIFEST: &str = include_str!("../manifests/core.toml");
const SDK_MANIFEST: &str = include_str!("../manifests/sdk.toml");
const TABLES_MANIFEST: &str = include_str!("../manifests/tables.toml");

/// What a new plugin adds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[doc(hidden)]
pub enum Kind {
    /// A simulator.
    Env,
    /// A reward.
    Reward,
    /// An observer.
    Observer,
}

/// What a new plugin is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[doc(hidden)]
pub enum Language {
    /// A Cargo crate.
    Rust,
    /// One C file and the header.
    C,
}

/// A new plugin, not yet on disk.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Project {
    name: String,
    kind: Kind,
    language: Language,
}

impl Project {
    /// A plugin whose package and only entry are both called `name`.
    pub fn new(name: &str, kind: Kind, language: Language) -> Result<Self> {
        require!(
            name.len() <= MAX_NAME_LEN
                && name.starts_with(|c: char| c.is_ascii_lowercase())
                && name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '_')),
            "`{name}` cannot name a plugin: use a small letter, then up to {} small letters, \
             digits, `-` or `_`",
            MAX_NAME_LEN - 1
        );
        require!(!RESERVED.contains(&name), "`{name}` cannot name a plugin: Rust has a use for it");
        Ok(Self { name: name.to_owned(), kind, language })
    }

    /// The library that its build makes, relative to its folder.
    pub fn library(&self) -> String {
        let file = format!("{DLL_PREFIX}{}{DLL_SUFFIX}", self.name.replace('-', "_"));
        match self.language {
            Language::Rust => format!("target/release/{file}"),
            Language::C => file,
        }
    }

    /// The commands, run in its folder, that build, check and train it.
    pub fn commands(&self) -> [String; 3] {
        let (name, library) = (&self.name, self.library());
        let task = match self.kind {
            Kind::Env => format!("--env {name}"),
            Kind::Reward => format!("--env cartpole --reward {name}"),
            Kind::Observer => format!("--env cartpole --obs {name}"),
        };
        let build = match self.language {
            Language::Rust => "cargo build --release".to_owned(),
            Language::C => format!("cc -O2 -shared -fPIC plugin.c -o {library} -lm"),
        };
        [
            build,
            format!("rlg check --plugin {library} {task}"),
            format!("rlg bench --plugin {library} {task} --algo ppo"),
        ]
    }

    /// Writes it to a folder that is not there yet.
    pub fn write(&self, folder: &Path) -> Result<()> {
        fs::create_dir(folder).map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => Error::input(format!("{} exists", folder.display())),
            _ => Error::writing(folder, error),
        })?;
        self.files().into_iter().try_for_each(|(path, contents)| {
            let path = folder.join(path);
            let parent = fs::create_dir_all(path.parent().unwrap_or(folder));
            parent.and_then(|()| fs::write(&path, contents)).map_err(|e| Error::writing(&path, e))
        })
    }

    fn files(&self) -> Vec<(PathBuf, Vec<u8>)> {
        let (rust, c) = match self.kind {
            Kind::Env => (include_str!("../examples/env.rs"), include_str!("../c/env.c")),
            Kind::Reward => (include_str!("../examples/reward.rs"), include_str!("../c/reward.c")),
            Kind::Observer => {
                (include_str!("../examples/observer.rs"), include_str!("../c/observer.c"))
            }
        };
        let named = |template: &str| template.replace(PLACEHOLDER, &self.name);
        let versioned = |manifest: &str| manifest.replace("0.0.0", env!("CARGO_PKG_VERSION"));
        let readme = format!(
            "# {}\n\nAn `rlg` plugin. To build it, check it and train with it:\n\n```sh\n{}\n```\n",
            self.name,
            self.commands().join("\n")
        );
        let texts = match self.language {
            Language::Rust => vec![
                ("Cargo.toml", named(include_str!("../manifests/plugin.toml"))),
                ("src/lib.rs", named(rust)),
                ("rustfmt.toml", "use_small_heuristics = \"Max\"\n".to_owned()),
                (".gitignore", "/target\n/runs\n".to_owned()),
                ("vendor/core/Cargo.toml", versioned(CORE_MANIFEST)),
                ("vendor/sdk/Cargo.toml", versioned(SDK_MANIFEST)),
                ("vendor/sdk/include/rlg.h", C_HEADER.to_owned()),
                ("vendor/tables/Cargo.toml", versioned(TABLES_MANIFEST)),
            ],
            Language::C => vec![
                ("plugin.c", named(c)),
                ("rlg.h", C_HEADER.to_owned()),
                (".gitignore", format!("/{}\n/runs\n", self.library())),
            ],
        };
        let texts = texts.into_iter().chain([("README.md", readme)]);
        let mut files = texts.map(|(path, text)| (path.into(), text.into())).collect();
        if self.language == Language::Rust {
            copy_sources(&rlg_core::SOURCES, Path::new("vendor/core/src"), &mut files);
            copy_sources(&sdk::SOURCES, Path::new("vendor/sdk/src"), &mut files);
            copy_sources(&tables::SOURCES, Path::new("vendor/tables/src"), &mut files);
        }
        files
    }
}

fn copy_sources(sources: &Dir, root: &Path, files: &mut Vec<(PathBuf, Vec<u8>)>) {
    files.extend(sources.files().map(|file| (root.join(file.path()), file.contents().to_vec())));
    sources.dirs().for_each(|inner| copy_sources(inner, root, files));
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The real manifests inherit from a workspace, so the copies need manifests of their own.
    #[test]
    fn the_vendored_manifests_list_the_real_dependencies() {
        let dependencies = |manifest: &str| {
            let manifest: toml::Table = manifest.parse().unwrap();
            let mut names: Vec<_> =
                manifest["dependencies"].as_table().unwrap().keys().cloned().collect();
            names.sort();
            names
        };
        for (name, vendored, real) in [
            ("core", CORE_MANIFEST, rlg_core::MANIFEST),
            ("sdk", SDK_MANIFEST, sdk::MANIFEST),
            ("tables", TABLES_MANIFEST, tables::MANIFEST),
        ] {
            assert_eq!(dependencies(vendored), dependencies(real), "manifests/{name}.toml");
        }
    }
}

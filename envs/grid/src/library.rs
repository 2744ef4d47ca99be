//! Scenario libraries, and their file.
//!
//! The file is JSON Lines: a header, then one record on each line. The header has the format's
//! name and version, the settings of the system, and the SHA-256 of the records' lines.

mod provenance;

use std::collections::hash_map::{Entry, HashMap};
use std::path::Path;
use std::sync::Arc;

use rlgrid_core::{Error, Result, require};
use rlgrid_tables::Text;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::scenario::Scenario;
use crate::system::System;
use provenance::Provenance;

const FORMAT: &str = "rlg-grid-scenarios";
const VERSION: u32 = 1;
const LIMIT_MIB: u64 = 1 << 10;
pub(crate) const OVER_LIMIT: &str = "the library would be over the limit of 1 GiB";
/// A library of the greatest size holds this many seconds of violations, at 32 bytes each.
pub(crate) const MAX_STORED_SECONDS: usize = (LIMIT_MIB << 20) as usize / 32;

/// Resolved scenarios for one system, each with how it went under no control and under OFO.
#[derive(Clone, Debug, PartialEq)]
pub struct Library {
    system: Provenance,
    records: Vec<Record>,
}

#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u32,
    scenarios: usize,
    sha256: String,
    system: Provenance,
}

/// One screened scenario.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub(crate) scenario: Scenario,
    pub(crate) window: [u32; 2],
    pub(crate) none: Trial,
    pub(crate) ofo: Trial,
}

/// How one controller fared in a scenario.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trial {
    /// The violation integral, in pu·s.
    pub integral: f64,
    /// Seconds with any node outside the band.
    pub violation_seconds: f64,
    /// Seconds with any node below it.
    pub undervoltage_seconds: f64,
    /// Seconds with any node above it.
    pub overvoltage_seconds: f64,
    /// The second at which `violations` starts: that of the first violation.
    pub(crate) first_second: u32,
    /// For each second up to the last violation, the sum of the nodes' distances from the band and
    /// the sum of their squares.
    pub(crate) violations: Vec<[f32; 2]>,
}

impl Trial {
    pub(crate) fn violation_at(&self, second: u32) -> [f64; 2] {
        let stored =
            second.checked_sub(self.first_second).and_then(|at| self.violations.get(at as usize));
        stored.map_or([0.0; 2], |sums| sums.map(f64::from))
    }
}

impl Record {
    /// The seed that it was drawn from, which names it.
    pub fn seed(&self) -> u64 {
        self.scenario.seed
    }

    /// The factor on all PV.
    pub fn pv_scale(&self) -> f64 {
        self.scenario.pv.scale
    }

    /// The factor on all extra loads.
    pub fn load_scale(&self) -> f64 {
        self.scenario.load.scale
    }

    /// The seconds at which the training job starts and ends, if there is one.
    pub fn overlay_seconds(&self) -> Option<[f64; 2]> {
        let overlay = &self.scenario.overlay;
        (overlay.gpus > 0).then_some([overlay.start, overlay.end])
    }

    /// The first second of a truncated training episode, and the one after its last.
    pub fn window(&self) -> [u32; 2] {
        self.window
    }

    /// How it went with no control.
    pub fn uncontrolled(&self) -> &Trial {
        &self.none
    }

    /// How it went under OFO.
    pub fn ofo(&self) -> &Trial {
        &self.ofo
    }

    /// The share of no control's violation integral that OFO removes; `None` if there is none.
    pub fn recovery(&self) -> Option<f64> {
        (self.none.integral > 0.0).then(|| 1.0 - self.ofo.integral / self.none.integral)
    }
}

fn checksum<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    let digest = lines.fold(Sha256::new(), |hasher, line| hasher.chain_update(line)).finalize();
    hex::encode(digest)
}

impl Library {
    /// What a library's file is called in a folder of its own.
    pub const FILE_NAME: &str = "library.jsonl";

    pub(crate) fn new(system: &System, records: Vec<Record>) -> Result<Self> {
        Ok(Self { system: Provenance::of(system)?, records })
    }

    /// Its scenarios, in the order in which evaluation plays them.
    pub fn records(&self) -> &[Record] {
        &self.records
    }

    /// Reads a library of at most 1 GiB, from its file or from a folder with [`Library::FILE_NAME`].
    pub fn read(path: &Path) -> Result<Self> {
        let path = &if path.is_dir() { path.join(Self::FILE_NAME) } else { path.to_owned() };
        let text = Text::read_at_most(path, LIMIT_MIB)?;
        Self::parse(text.as_str()).map_err(|error| error.context(path.display()))
    }

    fn parse(text: &str) -> Result<Self> {
        let lines = text.lines().map(str::trim).zip(1..);
        let mut lines = lines.filter(|(line, _)| !line.is_empty());
        let first: Value =
            lines.next().and_then(|l| serde_json::from_str(l.0).ok()).unwrap_or_default();
        require!(first["format"] == FORMAT, "it is not a scenario library from `rlg scenarios`");
        require!(
            first["version"] == VERSION,
            "it has format version {}, but this rlg reads up to {VERSION}",
            first["version"]
        );
        let header: Header =
            serde_json::from_value(first).map_err(|e| Error::input(e).context("line 1"))?;
        let held = lines.clone().count();
        require!(
            held == header.scenarios,
            "it should hold {} scenarios, but has {held}",
            header.scenarios
        );
        require!(
            checksum(lines.clone().map(|(line, _)| line)) == header.sha256,
            "its checksum does not match: it was cut short or changed"
        );
        let record = |(line, number): (&str, usize)| {
            serde_json::from_str(line)
                .map_err(|e| Error::input(e).context(format!("line {number}")))
        };
        Ok(Self { system: header.system, records: lines.map(record).collect::<Result<_>>()? })
    }

    /// The text of its file.
    pub fn to_text(&self) -> Result<String> {
        let mut text = String::new();
        for record in &self.records {
            text += &serde_json::to_string(record).map_err(Error::failure)?;
            text.push('\n');
            require!(text.len() as u64 <= LIMIT_MIB << 20, "{OVER_LIMIT}");
        }
        let header = Header {
            format: FORMAT.to_owned(),
            version: VERSION,
            scenarios: self.records.len(),
            sha256: checksum(text.lines()),
            system: self.system.clone(),
        };
        text.insert_str(0, &(serde_json::to_string(&header).map_err(Error::failure)? + "\n"));
        require!(text.len() as u64 <= LIMIT_MIB << 20, "{OVER_LIMIT}");
        Ok(text)
    }

    /// Appends the scenarios of `other` whose seeds are new. It is an error if the two were built
    /// on different systems, or if one seed stands for two different scenarios.
    pub fn merge(mut self, other: Self) -> Result<Self> {
        if let Some(key) = other.system.differences(&self.system)?.first() {
            return Err(Error::input(format!("it was built with another `env.{key}`")));
        }
        let mut places: HashMap<u64, usize> =
            self.records.iter().map(Record::seed).zip(0..).collect();
        for record in other.records {
            match places.entry(record.seed()) {
                Entry::Occupied(place) => {
                    require!(
                        self.records[*place.get()].scenario == record.scenario,
                        "seed {} stands for a different scenario here; build it with another `--seed-start`",
                        record.seed()
                    );
                }
                Entry::Vacant(place) => {
                    place.insert(self.records.len());
                    self.records.push(record);
                }
            }
        }
        Ok(self)
    }

    /// Fails unless it was screened on `system`.
    pub(crate) fn check(&self, system: &Arc<System>) -> Result<()> {
        require!(!self.records.is_empty(), "it holds no scenario");
        self.system.check(&self.records, system)
    }
}

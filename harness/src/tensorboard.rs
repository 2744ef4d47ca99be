//! TensorBoard event files, with scalars only.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use prost::Message;
use rlgrid_core::{Error, Result};
use serde::{Deserialize, Serialize};

const PREFIX: &str = "events.out.tfevents.";
const SUFFIX: &str = ".rlg";

#[derive(Message)]
struct Event {
    #[prost(double, tag = "1")]
    wall_time: f64,
    #[prost(uint64, tag = "2")]
    step: u64,
    #[prost(string, optional, tag = "3")]
    file_version: Option<String>,
    #[prost(message, optional, tag = "5")]
    summary: Option<Summary>,
    #[prost(message, optional, tag = "7")]
    session_log: Option<SessionLog>,
}

#[derive(Message)]
struct SessionLog {
    #[prost(int32, tag = "1")]
    status: i32,
}

impl SessionLog {
    const START: Self = Self { status: 1 };
}

#[derive(Message)]
struct Summary {
    #[prost(message, repeated, tag = "1")]
    values: Vec<Scalar>,
}

#[derive(Message)]
struct Scalar {
    #[prost(string, tag = "1")]
    tag: String,
    #[prost(float, optional, tag = "2")]
    simple_value: Option<f32>,
}

/// The last step that has events, and their records. TensorBoard can drop only whole steps, so a
/// resume drops this one with all later ones, and writes back what the checkpoint knew of it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct LastStep {
    step: u64,
    records: Vec<u8>,
}

impl LastStep {
    /// For a checkpoint that holds none: every event up to its step stays.
    pub fn after(steps: u64) -> Self {
        Self { step: steps + 1, records: Vec::new() }
    }
}

pub(crate) struct EventFile {
    last: LastStep,
    path: PathBuf,
    writer: BufWriter<File>,
}

impl EventFile {
    /// Starts a run's next event file. TensorBoard follows a file by its offset and takes files in
    /// order of name, so the earlier ones stay as they are.
    pub fn create(folder: &Path, last: LastStep) -> Result<Self> {
        let number = |name: &str| name.strip_prefix(PREFIX)?.strip_suffix(SUFFIX)?.parse().ok();
        let entries = fs::read_dir(folder).map_err(|error| Error::reading(folder, error))?;
        let numbers = entries.flatten().filter_map(|entry| number(entry.file_name().to_str()?));
        let next = numbers.max().map_or(0, |last: u32| u64::from(last) + 1);
        let path = folder.join(format!("{PREFIX}{next:06}{SUFFIX}"));
        let file = File::create(&path).map_err(|error| Error::writing(&path, error))?;
        let mut head =
            record(Event { file_version: Some("brain.Event:2".to_owned()), ..Event::default() });
        if next > 0 {
            // A restart drops the events from its step on. TensorBoard takes the first start that
            // it sees for no restart, hence two.
            let session_log = Some(SessionLog::START);
            head.extend(
                record(Event { step: last.step, session_log, ..Event::default() }).repeat(2),
            );
        }
        head.extend(&last.records);
        let mut events = Self { last, path, writer: BufWriter::new(file) };
        events.write(&head).map(|()| events)
    }

    pub fn scalars(&mut self, step: u64, scalars: &[(&str, f64)]) -> Result<()> {
        let defined = scalars.iter().filter(|(_, value)| !value.is_nan());
        let values = defined
            .map(|&(tag, value)| Scalar { tag: tag.to_owned(), simple_value: Some(value as f32) });
        let summary = Some(Summary { values: values.collect() });
        let record = record(Event { step, summary, ..Event::default() });
        if step != self.last.step {
            self.last = LastStep { step, records: Vec::new() };
        }
        self.last.records.extend(&record);
        self.write(&record)
    }

    fn write(&mut self, records: &[u8]) -> Result<()> {
        self.writer.write_all(records).map_err(|error| Error::writing(&self.path, error))
    }

    pub fn flush(&mut self) -> Result<()> {
        self.writer.flush().map_err(|error| Error::writing(&self.path, error))
    }

    /// Puts every event on disk, and gives what a checkpoint must keep.
    pub fn sync(&mut self) -> Result<LastStep> {
        self.flush()?;
        self.writer.get_ref().sync_data().map_err(|error| Error::writing(&self.path, error))?;
        Ok(self.last.clone())
    }
}

/// An event of this moment, in the TFRecord framing.
fn record(event: Event) -> Vec<u8> {
    let wall_time = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
    let data = Event { wall_time, ..event }.encode_to_vec();
    let length = (data.len() as u64).to_le_bytes();
    [&length[..], &masked_crc(&length), &data, &masked_crc(&data)].concat()
}

/// The checksum of the TFRecord framing.
fn masked_crc(bytes: &[u8]) -> [u8; 4] {
    crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes()
}

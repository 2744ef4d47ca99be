//! TensorBoard event files, with scalars only.

use std::fs::File;
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use prost::Message;
use rlgrid_core::{Error, Result};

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

pub(crate) struct EventFile {
    path: PathBuf,
    writer: BufWriter<File>,
}

impl EventFile {
    /// Opens a run's event file, cut back to the `length` that a checkpoint accounts for.
    pub fn open(folder: &Path, length: u64) -> Result<Self> {
        let path = folder.join("events.out.tfevents.0.rlg");
        let open = || -> io::Result<(File, u64)> {
            let mut file = File::options().create(true).write(true).truncate(false).open(&path)?;
            // A file shorter than that may end within a record, which would hide all later ones.
            let kept = if file.metadata()?.len() < length { 0 } else { length };
            file.set_len(kept)?;
            file.seek(SeekFrom::End(0))?;
            Ok((file, kept))
        };
        let (file, kept) = open().map_err(|error| Error::writing(&path, error))?;
        let mut events = Self { path, writer: BufWriter::new(file) };
        if kept == 0 {
            events.write(Event {
                file_version: Some("brain.Event:2".to_owned()),
                ..Event::default()
            })?;
        }
        Ok(events)
    }

    pub fn scalars(&mut self, step: u64, scalars: &[(&str, f64)]) -> Result<()> {
        let defined = scalars.iter().filter(|(_, value)| !value.is_nan());
        let values = defined
            .map(|&(tag, value)| Scalar { tag: tag.to_owned(), simple_value: Some(value as f32) });
        self.write(Event {
            step,
            summary: Some(Summary { values: values.collect() }),
            ..Event::default()
        })
    }

    fn write(&mut self, event: Event) -> Result<()> {
        let wall_time = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
        let data = Event { wall_time, ..event }.encode_to_vec();
        let length = (data.len() as u64).to_le_bytes();
        let record = [&length[..], &masked_crc(&length), &data, &masked_crc(&data)].concat();
        self.writer.write_all(&record).map_err(|error| Error::writing(&self.path, error))
    }

    pub fn flush(&mut self) -> Result<()> {
        self.writer.flush().map_err(|error| Error::writing(&self.path, error))
    }

    /// Puts every event on disk, and gives the file's length.
    pub fn sync(&mut self) -> Result<u64> {
        self.flush()?;
        let file = self.writer.get_mut();
        file.sync_data()
            .and_then(|()| file.stream_position())
            .map_err(|e| Error::writing(&self.path, e))
    }
}

/// The checksum of the TFRecord framing.
fn masked_crc(bytes: &[u8]) -> [u8; 4] {
    crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes()
}

//! Saved state. It is data only: loading it runs no code and opens no file.

use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result, require};

/// The saved state of one env, observer or reward, as bytes that only it understands.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Snapshot(Vec<u8>);

impl Snapshot {
    /// Encodes a value as CBOR. That keeps every float exactly and names its fields, so a later
    /// version can add one with `#[serde(default)]`.
    pub fn of(value: &impl Serialize) -> Result<Self> {
        let mut bytes = Vec::new();
        ciborium::into_writer(value, &mut bytes)
            .map_err(|error| Error::failure(format!("cannot save state: {error}")))?;
        Ok(Self(bytes))
    }

    /// Decodes what [`Snapshot::of`] encoded.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        decode(&self.0)
    }

    /// Wraps bytes in an encoding of the caller's own.
    pub fn from_bytes(bytes: Vec<u8>) -> Self {
        Self(bytes)
    }

    /// The encoded state.
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    ciborium::from_reader(bytes)
        .map_err(|error| Error::input(format!("the saved state does not fit: {error}")))
}

/// One entry of an [`Archive`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Tensor {
    /// A shape and its values in row-major order.
    F32(Vec<usize>, Vec<f32>),
    /// Raw bytes or an encoded value.
    Bytes(Vec<u8>),
}

impl Tensor {
    /// The values as they lie in memory.
    pub fn as_bytes(&self) -> &[u8] {
        match self {
            Self::F32(_, values) => bytemuck::cast_slice(values),
            Self::Bytes(bytes) => bytes,
        }
    }
}

/// Named tensors and values: a policy's weights or a learner's whole state. On disk it is a
/// safetensors file. Parts nest under dotted prefixes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Archive(BTreeMap<String, Tensor>);

impl Archive {
    /// An archive with nothing in it.
    pub fn new() -> Self {
        Self::default()
    }

    /// Stores an entry, replacing any of that name.
    pub fn insert(&mut self, name: impl Into<String>, tensor: Tensor) {
        self.0.insert(name.into(), tensor);
    }

    /// Stores floats with their shape.
    pub fn put_f32(&mut self, name: &str, shape: &[usize], values: impl Into<Vec<f32>>) {
        self.insert(name, Tensor::F32(shape.to_vec(), values.into()));
    }

    /// Stores any small value, encoded as in [`Snapshot::of`].
    pub fn put(&mut self, name: &str, value: &impl Serialize) -> Result<()> {
        self.insert(name, Tensor::Bytes(Snapshot::of(value)?.0));
        Ok(())
    }

    /// Stores every entry of `part` under `prefix.`.
    pub fn nest(&mut self, prefix: &str, part: Self) {
        self.0.extend(part.0.into_iter().map(|(name, t)| (format!("{prefix}.{name}"), t)));
    }

    /// The entry called `name`.
    pub fn tensor(&self, name: &str) -> Result<&Tensor> {
        self.0.get(name).ok_or_else(|| Error::input(format!("the saved state has no `{name}`")))
    }

    /// Floats that must have this shape.
    pub fn f32(&self, name: &str, shape: &[usize]) -> Result<&[f32]> {
        let Tensor::F32(saved, values) = self.tensor(name)? else {
            return Err(Error::input(format!("the saved `{name}` does not hold floats")));
        };
        require!(saved == shape, "the saved `{name}` has the shape {saved:?}, not {shape:?}");
        Ok(values)
    }

    /// A value stored by [`Archive::put`].
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        decode(self.tensor(name)?.as_bytes()).map_err(|error| error.context(format!("`{name}`")))
    }

    /// Moves out the entries under `prefix.`, without the prefix.
    pub fn take(&mut self, prefix: &str) -> Self {
        let prefix = format!("{prefix}.");
        let inside = self.0.extract_if(.., |name, _| name.starts_with(&prefix));
        Self(inside.map(|(name, tensor)| (name[prefix.len()..].to_owned(), tensor)).collect())
    }

    /// Whether there is an entry called `name`.
    pub fn contains(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Every entry, in order of name.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &Tensor)> {
        self.0.iter().map(|(name, tensor)| (name.as_str(), tensor))
    }
}

//! Reading a file that a user named, within a limit.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::{Error, Result};

/// A pipe or a device has no size to refuse it by, and may never end.
const STREAM_LIMIT_MIB: u64 = 256;

/// Reads a whole file of at most `limit_mib` MiB, and refuses a larger one without reading it. A
/// pipe may give 256 MiB at most. Every error is an input error that names the file.
pub fn read_file(path: &Path, limit_mib: u64) -> Result<Vec<u8>> {
    let failed = |cause| Error::reading(path, cause);
    let file = File::open(path).map_err(failed)?;
    let metadata = file.metadata().map_err(failed)?;
    let limit_mib = if metadata.is_file() { limit_mib } else { limit_mib.min(STREAM_LIMIT_MIB) };
    let limit = limit_mib.saturating_mul(1 << 20);
    let too_large = || {
        let (amount, unit) = match limit_mib {
            1024.. if limit_mib.is_multiple_of(1024) => (limit_mib / 1024, "GiB"),
            _ => (limit_mib, "MiB"),
        };
        Error::reading(path, format!("it is over the limit of {amount} {unit}"))
    };
    if metadata.len() > limit {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    let reserved = bytes.try_reserve_exact(metadata.len() as usize);
    reserved.map_err(|_| Error::reading(path, "it does not fit in memory"))?;
    file.take(limit.saturating_add(1)).read_to_end(&mut bytes).map_err(failed)?;
    if bytes.len() as u64 > limit { Err(too_large()) } else { Ok(bytes) }
}

//! One process at a time in a folder, on one machine or on many that share it.
//!
//! The system's lock on the file `.lock` settles it on one machine, and is freed however a process
//! ends. Some shared file systems keep such locks to each node (Lustre's `localflock`, NFS's
//! `local_lock`) or have none, so the holder also keeps a lease in that file: a line that names it,
//! and then a byte every few seconds to show that it is alive.
//!
//! Windows needs no lease, since its file servers enforce locks for all their clients. Nor could it
//! keep one: there a lock also bars reading the file through another handle.

use std::fs::{File, TryLockError};
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rlgrid_core::{Error, Result, stop};

/// How long a lease outlasts its holder's last sign of life.
const LEASE: Duration = Duration::from_secs(45);
const RENEWALS_PER_LEASE: u32 = 15;
const POLL: Duration = Duration::from_millis(10);

/// Keeps every other process out of a folder until it is dropped.
#[derive(Debug)]
pub struct FolderLock {
    // In this order, so that the lease ends before the system's lock does.
    _lease: Option<Lease>,
    _file: File,
}

impl FolderLock {
    const FILE: &str = ".lock";

    /// Makes the folder if need be, and refuses if another process holds it. If its holder was
    /// killed on another machine, this waits for the lease to run out.
    pub fn take(folder: &Path) -> Result<Self> {
        std::fs::create_dir_all(folder).map_err(|error| Error::writing(folder, error))?;
        let path = folder.join(Self::FILE);
        let unwritable = |error| Error::writing(&path, error);
        let busy = |holder: &str| {
            Error::input(format!("another process{holder} is working in {}", folder.display()))
        };
        let file = open(&path).map_err(unwritable)?;
        let mut locked = file.try_lock();
        // `is_held` has the lock for an instant, which must not turn anyone away.
        for _ in 0..10 {
            if matches!(locked, Err(TryLockError::WouldBlock)) {
                thread::sleep(POLL);
                locked = file.try_lock();
            }
        }
        if matches!(locked, Err(TryLockError::WouldBlock)) {
            return Err(busy(""));
        }
        if cfg!(windows) && locked.is_ok() {
            return Ok(Self { _lease: None, _file: file });
        }
        match Lease::take(&path, &this_node(), locked.is_ok(), LEASE).map_err(unwritable)? {
            Ok(lease) => Ok(Self { _lease: Some(lease), _file: file }),
            Err(_) if stop::requested() => Err(Error::interrupted()),
            Err(holder) => Err(busy(&holder.map(|h| format!(" ({h})")).unwrap_or_default())),
        }
    }

    /// Whether some process holds the folder now.
    pub fn is_held(folder: &Path) -> bool {
        let path = folder.join(Self::FILE);
        let locked = match File::open(&path).map(|file| file.try_lock_shared()) {
            Ok(Err(TryLockError::WouldBlock)) => return true,
            Ok(locked) => locked.is_ok(),
            Err(_) => return false,
        };
        Record::read(&path).is_ok_and(|record| record.rival(&this_node(), locked, LEASE).is_some())
    }

    /// Whether a file in a folder is the lock's own, and so does not make the folder any less empty.
    pub fn owns(file: &Path) -> bool {
        file.file_name().is_some_and(|name| name == Self::FILE)
    }
}

fn open(path: &Path) -> io::Result<File> {
    File::options().create(true).read(true).append(true).open(path)
}

fn this_node() -> String {
    hostname::get().unwrap_or_default().to_string_lossy().into_owned()
}

/// The line `OFFSET PID NODE`. It counts only if it lies at that offset: the file is only appended
/// to, so of several processes that find it free and claim it at once, one succeeds.
#[derive(Clone, Debug, PartialEq)]
struct Claim {
    offset: usize,
    pid: u32,
    node: String,
}

impl Claim {
    fn parse(line: &str) -> Option<Self> {
        let (offset, rest) = line.strip_suffix('\n')?.split_once(' ')?;
        let (pid, node) = rest.split_once(' ')?;
        Some(Self { offset: offset.parse().ok()?, pid: pid.parse().ok()?, node: node.to_owned() })
    }
}

impl std::fmt::Display for Claim {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} on {}", self.pid, self.node)
    }
}

/// What the file says at one moment.
struct Record {
    len: usize,
    age: Duration,
    holder: Option<Claim>,
}

impl Record {
    /// It opens the file anew, which is when NFS shows what other nodes have written.
    fn read(path: &Path) -> io::Result<Self> {
        let (mut file, mut bytes) = (File::open(path)?, Vec::new());
        file.read_to_end(&mut bytes)?;
        let (mut len, mut holder) = (0, None);
        for line in bytes.split_inclusive(|&byte| byte == b'\n') {
            // Each claim begins with a line break, in case a full disk cut the last one short.
            let claim = str::from_utf8(line).ok().and_then(Claim::parse);
            holder = claim.filter(|claim| claim.offset + 1 == len).or(holder);
            len += line.len();
        }
        Ok(Self { len, age: file.metadata()?.modified()?.elapsed().unwrap_or_default(), holder })
    }

    /// The holder, if it may be alive. One on this node is dead if the system's lock was `free`.
    fn rival(&self, node: &str, free: bool, term: Duration) -> Option<&Claim> {
        self.holder.as_ref().filter(|claim| self.age < term && !(free && claim.node == node))
    }
}

/// A claim, and the thread that renews it and at last withdraws it.
#[derive(Debug)]
struct Lease(Option<(mpsc::Sender<()>, JoinHandle<()>)>);

impl Lease {
    /// The lease, or else who has it.
    fn take(
        path: &Path,
        node: &str,
        free: bool,
        term: Duration,
    ) -> io::Result<Result<Self, Option<Claim>>> {
        let mut file = open(path)?;
        let (first, began) = (Record::read(path)?, Instant::now());
        let mut len = first.len;
        // Watching for a renewal tells a live holder from a dead one, even if their clocks differ.
        if let Some(rival) = first.rival(node, free, term) {
            tracing::info!("waiting to see whether process {rival} still holds {}", path.display());
            while first.age + began.elapsed() < term {
                thread::sleep(term / RENEWALS_PER_LEASE / 10);
                let now = Record::read(path)?;
                len = now.len;
                match now.holder {
                    None => break,
                    holder if len != first.len || stop::requested() => return Ok(Err(holder)),
                    Some(_) => {}
                }
            }
        }
        let claim = Claim { offset: len, pid: std::process::id(), node: node.to_owned() };
        let line = format!("\n{len} {} {node}\n", claim.pid);
        file.write_all(line.as_bytes())?;
        if file.stream_position()? != (len + line.len()) as u64 {
            return Ok(Err(Record::read(path)?.holder));
        }
        file.sync_data()?;

        let ((stop, stopped), path) = (mpsc::channel(), path.to_owned());
        let renew = move || {
            let is_lost = || Record::read(&path).is_ok_and(|now| now.holder != Some(claim.clone()));
            loop {
                let ended = stopped.recv_timeout(term / RENEWALS_PER_LEASE);
                if is_lost() {
                    return tracing::warn!("another process has taken over {}", path.display());
                }
                // If the disk fails, so will the holder's own work, with a better message.
                if ended != Err(RecvTimeoutError::Timeout) {
                    return drop(file.set_len(0));
                }
                drop(file.write_all(b"\n").and_then(|()| file.sync_data()));
            }
        };
        Ok(Ok(Self(Some((stop, thread::Builder::new().spawn(renew)?)))))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some((stop, renewer)) = self.0.take() {
            drop(stop);
            drop(renewer.join());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As on a node whose system lock is always free, whatever the others do.
    fn take_on(node: &str, folder: &Path, term: Duration) -> Result<Lease, Option<Claim>> {
        Lease::take(&folder.join(FolderLock::FILE), node, true, term).unwrap()
    }

    #[test]
    fn a_second_process_is_refused_until_the_first_is_done() {
        let folder = tempfile::tempdir().unwrap();
        assert!(!FolderLock::is_held(folder.path()));
        let first = FolderLock::take(folder.path()).unwrap();
        assert!(FolderLock::is_held(folder.path()));
        let error = FolderLock::take(folder.path()).unwrap_err().to_string();
        assert!(error.contains("another process"), "{error}");
        drop(first);
        assert!(!FolderLock::is_held(folder.path()));
        FolderLock::take(folder.path()).unwrap();
    }

    #[test]
    #[cfg(unix)]
    fn a_holder_on_another_node_is_seen_and_named() {
        let folder = tempfile::tempdir().unwrap();
        let other = take_on("node-7", folder.path(), Duration::from_millis(300)).unwrap();
        assert!(FolderLock::is_held(folder.path()));
        let error = FolderLock::take(folder.path()).unwrap_err().to_string();
        assert!(error.contains("on node-7"), "{error}");
        drop(other);
        assert!(!FolderLock::is_held(folder.path()));
    }

    #[test]
    fn one_of_many_nodes_that_start_together_wins() {
        let folder = tempfile::tempdir().unwrap();
        let (start, term) = (std::sync::Barrier::new(8), Duration::from_secs(6));
        let take = |node: usize| {
            start.wait();
            take_on(&node.to_string(), folder.path(), term)
        };
        let outcomes: Vec<_> = thread::scope(|scope| {
            let nodes: Vec<_> = (0..8).map(|node| scope.spawn(move || take(node))).collect();
            nodes.into_iter().map(|node| node.join().unwrap()).collect()
        });
        assert_eq!(outcomes.iter().flatten().count(), 1);
    }

    #[test]
    fn the_claim_of_a_killed_holder_lapses() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(FolderLock::FILE);
        std::fs::write(&path, format!("\n0 41 {}\n\n\n", this_node())).unwrap();
        assert!(!FolderLock::is_held(folder.path()));
        drop(FolderLock::take(folder.path()).unwrap());

        std::fs::write(&path, "\n0 41 node-7\n\n\n99 cut sho").unwrap();
        assert!(FolderLock::is_held(folder.path()));
        let _lease = take_on("node-8", folder.path(), Duration::from_millis(200)).unwrap();
        assert_eq!(Record::read(&path).unwrap().holder.unwrap().node, "node-8");
    }
}

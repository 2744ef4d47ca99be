//! Chronics loaded on demand, the least recently used being dropped to stay within a budget.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rlgrid_core::Result;

use crate::chronic::Chronic;
use crate::grid::Grid;

/// Where chronics come from. An id is a position in `names`.
pub(crate) trait Source: Send + Sync {
    /// At least one, in order.
    fn names(&self) -> &[String];

    fn load(&self, grid: &Grid, id: usize) -> Result<Chronic>;

    /// A chronic's length, found more cheaply than by loading it.
    fn rows(&self, grid: &Grid, id: usize) -> Result<usize>;

    fn files(&self, _id: usize) -> Files {
        Files::default()
    }
}

/// The files of one chronic.
#[derive(Default)]
pub(crate) struct Files {
    /// All that may be read.
    pub all: Vec<PathBuf>,
    /// Those whose contents make it the chronic that it is, whatever its name or date.
    pub identifying: Vec<PathBuf>,
}

pub(crate) struct Library {
    pub source: Box<dyn Source>,
    budget_bytes: usize,
    cache: Mutex<Cache>,
}

#[derive(Default)]
struct Cache {
    /// The most recently used is last, where a search starts.
    chronics: VecDeque<(usize, Arc<Chronic>)>,
    bytes: usize,
}

impl Cache {
    fn touch(&mut self, id: usize) -> Option<Arc<Chronic>> {
        let entry = self.chronics.remove(self.chronics.iter().rposition(|entry| entry.0 == id)?)?;
        self.chronics.push_back(entry.clone());
        Some(entry.1)
    }
}

impl Library {
    pub fn new(source: Box<dyn Source>, budget_mib: u32) -> Self {
        let budget_bytes = (budget_mib as usize).saturating_mul(1 << 20);
        Self { source, budget_bytes, cache: Mutex::default() }
    }

    pub fn get(&self, grid: &Grid, id: usize) -> Result<Arc<Chronic>> {
        if let Some(chronic) = lock(&self.cache).touch(id) {
            return Ok(chronic);
        }
        // Loaded without the lock, so that other threads go on meanwhile.
        let chronic = Arc::new(self.source.load(grid, id)?);
        let mut cache = lock(&self.cache);
        if let Some(loaded_meanwhile) = cache.touch(id) {
            return Ok(loaded_meanwhile);
        }
        cache.bytes += chronic.bytes();
        while cache.bytes > self.budget_bytes
            && let Some((_, oldest)) = cache.chronics.pop_front()
        {
            cache.bytes -= oldest.bytes();
        }
        cache.chronics.push_back((id, Arc::clone(&chronic)));
        Ok(chronic)
    }
}

/// For caches, which hold nothing that a panic could leave wrong.
pub(crate) fn lock<T>(cache: &Mutex<T>) -> MutexGuard<'_, T> {
    cache.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::Topology;

    #[test]
    fn memory_stays_within_the_budget() {
        let env = Topology::open("topology-case14", &json!({ "cache_mib": 1 })).unwrap();
        let (library, grid) = (&env.world.library, &env.world.grid);
        let first = library.get(grid, 0).unwrap();
        for id in 1..20 {
            library.get(grid, id).unwrap();
            let cache = super::lock(&library.cache);
            assert!(cache.chronics.iter().map(|entry| entry.1.bytes()).sum::<usize>() <= 1 << 20);
        }
        assert_eq!(library.get(grid, 0).unwrap(), first);
    }
}

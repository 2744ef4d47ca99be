//! Settings and plugins as Python gives them, and errors as it expects them.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use pyo3::exceptions::{PyFloatingPointError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use rlgrid::harness::Request;
use rlgrid::{EnvEntry, Error, ErrorKind, Registry};
use serde_json::{Map, Value};

use crate::foreign::Foreign;

pub fn raise(error: Error) -> PyErr {
    match error.kind() {
        ErrorKind::Input => PyValueError::new_err(error.to_string()),
        ErrorKind::NonFinite => PyFloatingPointError::new_err(error.to_string()),
        _ => PyRuntimeError::new_err(error.to_string()),
    }
}

pub fn to_json(value: &impl serde::Serialize) -> PyResult<String> {
    serde_json::to_string(value).map_err(|error| raise(Error::failure(error)))
}

/// 0 threads means one per core.
pub fn pool(threads: usize) -> PyResult<ThreadPool> {
    let pool = ThreadPoolBuilder::new().num_threads(threads).stack_size(8 << 20).build();
    pool.map_err(|error| raise(Error::failure(error)))
}

/// A request and the registry that it resolves against.
#[pyclass(frozen, module = "rlgrid._native")]
pub struct Setup {
    pub request: Request,
    pub registry: Registry,
    pub foreign: Option<Foreign>,
}

#[pymethods]
impl Setup {
    #[new]
    fn new(
        settings: &str,
        config: Option<PathBuf>,
        plugins: Vec<PathBuf>,
        adapters: Option<Py<PyAny>>,
    ) -> PyResult<Self> {
        let settings: Map<String, Value> =
            serde_json::from_str(settings).map_err(|error| raise(Error::input(error)))?;
        let request =
            config.map_or(Ok(Request::new()), |path| Request::new().file(&path)).map_err(raise)?;
        let request =
            settings.into_iter().fold(request, |request, (key, value)| request.with(&key, value));
        let mut registry = rlgrid::registry_with(&plugins, &request).map_err(raise)?;
        let foreign = adapters
            .map(|adapters| Foreign::register(&mut registry, adapters))
            .transpose()
            .map_err(raise)?;
        Ok(Self { request, registry, foreign })
    }

    fn envs(&self) -> Vec<String> {
        self.registry.all::<EnvEntry>().map(|entry| entry.name.clone()).collect()
    }
}

impl Setup {
    /// Runs `work` with warnings going to standard error. If a Python env raised, so does this.
    pub fn run<T>(&self, work: impl FnOnce() -> rlgrid::Result<T>) -> PyResult<T> {
        let warnings = tracing_subscriber::fmt()
            .with_max_level(tracing::Level::WARN)
            .with_writer(std::io::stderr);
        let _ = tracing::subscriber::set_global_default(
            warnings.without_time().with_target(false).finish(),
        );
        work().map_err(|error| {
            self.foreign.as_ref().and_then(Foreign::take_exception).unwrap_or_else(|| raise(error))
        })
    }
}

/// Lets a Python class hold something that is `Send` but not `Sync`. PyO3 already refuses a second
/// mutable borrow, so nothing is ever locked.
pub struct Exclusive<T>(Mutex<T>);

impl<T> Exclusive<T> {
    pub fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    pub fn get(&mut self) -> &mut T {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner)
    }
}

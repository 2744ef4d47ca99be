//! The native half of the `rlgrid` Python package. Its interface is `rlgrid/_native.pyi`.

mod foreign;
mod learning;
mod setup;
mod tasks;

use pyo3::pymodule;

#[pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{learning::Actors, learning::Model, learning::train, setup::Setup, tasks::Tasks};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Unlike `Setup.envs`, this loads no plugin, so it is safe at import.
    #[pyfunction]
    fn built_in_envs() -> PyResult<Vec<String>> {
        let registry = rlgrid::registry().map_err(crate::setup::raise)?;
        Ok(registry.all::<rlgrid::EnvEntry>().map(|entry| entry.name.clone()).collect())
    }

    /// Runs the command line, and returns its exit status.
    #[pyfunction]
    fn main(py: Python, launcher: Vec<OsString>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| rlgrid::main_with(launcher, arguments))
    }
}

//! A Python Gymnasium env as one of ours.

use std::sync::{Arc, Mutex, PoisonError};

use numpy::PyReadonlyArray1;
use pyo3::call::PyCallArgs;
use pyo3::prelude::*;
use rlgrid::{
    Action, Entry, Env, EnvSpec, Episode, Error, Frame, Registry, Result, Schema, Signal,
    SignalInfo, Space, Tick, require,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Stored with the run, so that a loaded policy knows the env's own spaces.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Settings {
    /// The Gymnasium spaces, as JSON.
    spaces: String,
    /// The length of a flattened observation.
    observations: usize,
    /// The action space as we hold it, in JSON.
    actions: String,
    /// Whether the env has `action_masks`.
    masked: bool,
}

/// The source of a run's Python envs.
#[derive(Clone)]
pub struct Foreign(Arc<Source>);

struct Source {
    adapters: Py<PyAny>,
    exception: Mutex<Option<PyErr>>,
}

impl Foreign {
    /// Registers the env `gymnasium`, whose copies come from calling `adapters`.
    pub fn register(registry: &mut Registry, adapters: Py<PyAny>) -> Result<Self> {
        let foreign = Self(Arc::new(Source { adapters, exception: Mutex::new(None) }));
        let source = foreign.clone();
        registry.add(Entry::env("gymnasium", "A Python env", move |settings| {
            PythonEnv::new(source.clone(), &settings)
        }))?;
        Ok(foreign)
    }

    /// Raises if the source cannot give a second env while the first is in use.
    pub fn require_several(&self) -> Result<()> {
        let checked =
            Python::attach(|py| self.0.adapters.call_method0(py, "require_several").map(drop));
        checked.map_err(|exception| self.keep(exception))
    }

    pub fn take_exception(&self) -> Option<PyErr> {
        self.0.exception.lock().unwrap_or_else(PoisonError::into_inner).take()
    }

    /// An exception stops the run rather than being retried, and is kept to be raised again.
    fn keep(&self, exception: PyErr) -> Error {
        let error = Error::input(&exception);
        self.0.exception.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(exception);
        error
    }
}

struct PythonEnv {
    source: Foreign,
    /// Made at the first reset, so that the copy that only answers `spec` costs no env.
    adapter: Option<Py<PyAny>>,
    spec: EnvSpec,
    observation: Signal,
    reward: Signal,
}

impl PythonEnv {
    fn new(source: Foreign, settings: &Settings) -> Result<Self> {
        let mut schema = Schema::new();
        let observation = schema.add(SignalInfo::vector("observation", settings.observations));
        let reward = schema.add(SignalInfo::scalar("reward"));
        let actions: Space = serde_json::from_str(&settings.actions).map_err(Error::input)?;
        let mut spec = EnvSpec::new(actions, schema);
        spec.masked = settings.masked;
        Ok(Self { source, adapter: None, spec, observation, reward })
    }

    fn call(
        &mut self,
        method: &str,
        arguments: impl for<'py> PyCallArgs<'py>,
        frame: &mut Frame,
    ) -> Result<Tick> {
        type Reply<'py> =
            (PyReadonlyArray1<'py, f64>, PyReadonlyArray1<'py, bool>, f64, bool, bool);
        Python::attach(|py| {
            let source = &self.source;
            let adapter = match &mut self.adapter {
                Some(adapter) => adapter,
                none => none.insert(
                    source.0.adapters.call0(py).map_err(|exception| source.keep(exception))?,
                ),
            };
            let reply = adapter
                .bind(py)
                .call_method1(method, arguments)
                .and_then(|reply| reply.extract::<Reply>());
            let (observation, mask, reward, terminated, truncated) =
                reply.map_err(|exception| source.keep(exception))?;
            let (observation, mask) = (observation.as_array(), mask.as_array());
            for (what, given, wanted) in [
                ("observation", observation.len(), self.observation.width()),
                ("mask", mask.len(), frame.mask().len()),
            ] {
                require!(
                    given == wanted,
                    "its {what} has {given} elements, but its space has {wanted}"
                );
            }
            frame.fill(self.observation, observation.iter().copied());
            frame.mask().iter_mut().zip(mask).for_each(|(slot, &allowed)| *slot = allowed);
            frame.set(self.reward, reward);
            Ok(match (terminated, truncated) {
                (true, _) => Tick::Terminated,
                (_, true) => Tick::Truncated,
                _ => Tick::Decide,
            })
        })
    }
}

impl Drop for PythonEnv {
    fn drop(&mut self) {
        let Some(adapter) = self.adapter.take() else { return };
        Python::try_attach(|py| {
            let adapter = adapter.into_bound(py);
            if let Err(exception) = adapter.call_method0("release") {
                exception.write_unraisable(py, Some(&adapter));
            }
        });
    }
}

impl Env for PythonEnv {
    fn spec(&self) -> EnvSpec {
        self.spec.clone()
    }

    fn reset(&mut self, episode: &Episode, frame: &mut Frame) -> Result<()> {
        // Envs that seed NumPy's legacy generator take only 32 bits.
        self.call("reset", (episode.seed as u32,), frame).map(drop)
    }

    fn step(&mut self, action: Action, frame: &mut Frame) -> Result<Tick> {
        self.call("step", (action.values().to_vec(),), frame)
    }
}

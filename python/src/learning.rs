//! Training, and saved policies.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use rlgrid::harness::{Interval, Plan, Player, Run, SavedPolicy};
use rlgrid::{Episode, Percept, Policy, Space, Split, require};

use crate::setup::{self, Exclusive, Setup, raise, to_json};

const SIGNAL_PERIOD: Duration = Duration::from_millis(50);

/// Trains one run. On Ctrl-C, or if `callback` raises, it saves and then raises.
#[pyfunction]
pub fn train(
    py: Python,
    setup: &Setup,
    out: Option<PathBuf>,
    resume: Option<PathBuf>,
    threads: usize,
    callback: Option<Py<PyAny>>,
) -> PyResult<String> {
    let (pool, stop) = (setup::pool(threads)?, AtomicBool::new(false));
    let Setup { request, registry, .. } = setup;
    // Validation plays on an env of its own, and the lack of one is better told now than then.
    let check = |plan: &Plan| match &setup.foreign {
        Some(foreign) if plan.config().validate_every != Interval::Never => {
            foreign.require_several()
        }
        _ => Ok(()),
    };
    let plan = || request.plan(registry).and_then(|plan| check(&plan).map(|()| plan));
    let start = || {
        let run = match (&resume, &out) {
            (Some(source), Some(out)) => Run::branch(registry, source, out, request),
            (Some(folder), None) => Run::resume(registry, folder, request),
            (None, Some(out)) => Run::create(&plan()?, out),
            (None, None) => Run::create_under(&plan()?, Path::new("runs")),
        }?;
        check(run.plan()).map(|()| run)
    };
    // Python handles signals only on its main thread, so that one waits and reports.
    let trained = py.detach(|| {
        let ((reports, reported), mut trained) = (mpsc::channel(), None);
        let mut interruption = Ok(());
        pool.in_place_scope(|scope| {
            let (trained, stop) = (&mut trained, &stop);
            scope.spawn(move |_| {
                *trained = Some(setup.run(|| start()?.train(stop, |now| _ = reports.send(*now))))
            });
            loop {
                let progress = match reported.recv_timeout(SIGNAL_PERIOD) {
                    Err(RecvTimeoutError::Disconnected) => break,
                    received => received.ok(),
                };
                if interruption.is_ok() {
                    interruption = Python::attach(|py| match (&callback, progress) {
                        (Some(callback), Some(now)) => {
                            callback.call1(py, (now.steps, now.mean_return)).and(py.check_signals())
                        }
                        _ => py.check_signals(),
                    });
                    stop.store(interruption.is_err(), Ordering::Relaxed);
                }
            }
        });
        interruption.and(trained.expect("the scope has waited for the run"))
    });
    to_json(&trained?)
}

/// A saved policy.
#[pyclass(frozen, module = "rlgrid._native")]
pub struct Model {
    saved: SavedPolicy,
}

#[pymethods]
impl Model {
    #[new]
    fn new(path: PathBuf) -> PyResult<Self> {
        Ok(Self { saved: SavedPolicy::load(&path).map_err(raise)? })
    }

    fn spec(&self) -> PyResult<String> {
        to_json(self.saved.task())
    }

    fn config(&self) -> PyResult<String> {
        to_json(self.saved.config())
    }

    /// `count` copies of the policy. Unless observations come `wrapped`, each has its wrappers.
    fn actors(&self, setup: &Setup, count: usize, wrapped: bool) -> PyResult<Actors> {
        let (saved, task) = (&self.saved, self.saved.task());
        let backend = setup.request.given("backend").and_then(|name| name.as_str());
        let backend = backend.unwrap_or(&saved.config().backend);
        let build = |_| match wrapped {
            true => saved.policy_on(&setup.registry, backend),
            false => saved.wrapped_policy(&setup.registry, backend),
        };
        let policies = Exclusive::new(setup.run(|| (0..count).map(build).collect())?);
        let first = task.wrappers.first().filter(|_| !wrapped);
        let inputs = first.map_or(task.observations.width(), |wrapper| wrapper.inputs);
        Ok(Actors { policies, inputs, actions: task.env.actions.clone(), episodes: 0 })
    }

    /// Each metric, pooled over held-out episodes.
    fn evaluate(
        &self,
        py: Python,
        setup: &Setup,
        split: &str,
        episodes: Option<u64>,
        threads: usize,
    ) -> PyResult<Vec<(String, f64)>> {
        let (pool, saved) = (setup::pool(threads)?, &self.saved);
        let evaluate = || {
            let player = Player::saved(&setup.registry, saved.clone(), &setup.request)?;
            let (task, split) = (player.blueprint().spec(), split.parse()?);
            let records = player.evaluate(split, episodes.unwrap_or(task.env.episodes(split)))?;
            Ok(task.pooled(&records).map(|(metric, value)| (metric.name.clone(), value)).collect())
        };
        py.detach(|| pool.install(|| setup.run(evaluate)))
    }
}

/// Copies of a policy, ready to act. Each remembers an episode of its own.
#[pyclass(module = "rlgrid._native")]
pub struct Actors {
    policies: Exclusive<Vec<Box<dyn Policy>>>,
    inputs: usize,
    actions: Space,
    episodes: u64,
}

#[pymethods]
impl Actors {
    /// Rows of actions for rows of observations and masks, all flattened. Each row has its own copy,
    /// which first starts an episode if `starts` says so. Without `starts`, one copy takes them all.
    fn act<'py>(
        &mut self,
        py: Python<'py>,
        observations: PyReadonlyArray1<f32>,
        masks: PyReadonlyArray1<bool>,
        starts: Option<Vec<bool>>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let (observations, masks) = (observations.as_array().to_vec(), masks.as_array().to_vec());
        let Self { policies, inputs, actions: space, episodes } = self;
        let (policies, inputs) = (policies.get(), *inputs);
        let act = || {
            let (rows, count) = (observations.len() / inputs, policies.len());
            let mask_len = if masks.is_empty() { 0 } else { space.mask_len() };
            require!(
                masks.len() == rows * mask_len,
                "each observation needs a mask of {mask_len} elements"
            );
            require!(
                starts.as_ref().map_or(count == 1, |starts| [starts.len(), count] == [rows; 2]),
                "`state` and `episode_start` must be for as many envs as the {rows} observations"
            );
            let mut actions = vec![0.0; rows * space.width()];
            for (row, action) in actions.chunks_mut(space.width()).enumerate() {
                let policy = &mut policies[row % count];
                if starts.as_ref().is_some_and(|starts| starts[row]) {
                    policy.reset(&Episode::held_out(Split::Test, *episodes));
                    *episodes += 1;
                }
                let observation = &observations[row * inputs..][..inputs];
                policy
                    .act(Percept::new(observation, &masks[row * mask_len..][..mask_len]), action)?;
            }
            Ok(actions)
        };
        Ok(py.detach(act).map_err(raise)?.into_pyarray(py))
    }
}

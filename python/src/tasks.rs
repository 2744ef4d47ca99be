//! Our envs, stepped from Python without the GIL.

use numpy::ndarray::Array2;
use numpy::{Element, IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1};
use pyo3::prelude::*;
use rayon::ThreadPool;
use rayon::prelude::*;
use rlgrid::harness::internal::overlap;
use rlgrid::{
    Blueprint, Episode, EpisodeRecord, Error, Outcome, Result, Signal, Split, Status, Task, require,
};

use crate::setup::{self, Setup, raise, to_json};

/// When a finished episode gives way to the next.
#[derive(Clone, Copy, PartialEq)]
enum Autoreset {
    Never,
    SameStep,
    NextStep,
}

struct Slot {
    task: Task,
    series: Series,
    outcome: Outcome,
    terms: Vec<f64>,
    ended: Option<Ending>,
}

/// Which episodes a slot plays.
#[derive(Clone, Copy)]
struct Series {
    split: Split,
    seed: u64,
    next: u64,
    stride: u64,
}

/// An episode's end, before a reset hides it.
struct Ending {
    record: EpisodeRecord,
    observation: Vec<f32>,
    signals: Vec<f64>,
}

impl Slot {
    fn reset(&mut self) -> Result<()> {
        let Series { split, seed, next, stride } = self.series;
        self.series.next = next.wrapping_add(stride);
        self.task.reset(match split {
            Split::Train => Episode::training(seed, next),
            split => Episode::held_out(split, next),
        })
    }

    fn has_ended(&self) -> bool {
        self.outcome.status != Status::Running
    }

    fn step(&mut self, action: &[f64], autoreset: Autoreset) -> Result<()> {
        if autoreset == Autoreset::NextStep && self.has_ended() {
            self.outcome = Outcome::default();
            self.terms.fill(0.0);
            return self.reset();
        }
        self.outcome = self.task.step(action)?;
        self.terms.copy_from_slice(self.task.terms());
        if self.has_ended() {
            let (record, last) = (self.task.record()?, self.task.percept());
            let (observation, signals) =
                (last.observation.to_vec(), last.signals.buffer().to_vec());
            self.ended = Some(Ending { record, observation, signals });
            if autoreset == Autoreset::SameStep {
                self.reset()?;
            }
        }
        Ok(())
    }
}

/// The slot, the last observation and the last of each signal asked for, then the metrics, the
/// scenario's name and the cause of the end.
type Ended<'py> = (
    usize,
    Bound<'py, PyArray1<f32>>,
    Vec<Bound<'py, PyArray1<f64>>>,
    Vec<f64>,
    Option<String>,
    Option<String>,
);
type Flags<'py> = Bound<'py, PyArray1<bool>>;
/// Observations, rewards, terminations, truncations, ticks, reward terms, and the episodes ended.
type Stepped<'py> = (
    Bound<'py, PyArray2<f32>>,
    Bound<'py, PyArray1<f64>>,
    Flags<'py>,
    Flags<'py>,
    Bound<'py, PyArray1<u64>>,
    Bound<'py, PyArray2<f64>>,
    Vec<Ended<'py>>,
);

struct Inner {
    blueprint: Blueprint,
    slots: Vec<Slot>,
    signals: Vec<Signal>,
    /// Whether the test is known to be held out, or the user allows one that is not.
    may_test: bool,
    autoreset: Autoreset,
    pool: Option<ThreadPool>,
}

impl Inner {
    fn each(&mut self, work: impl Fn(usize, &mut Slot) -> Result<()> + Sync) -> Result<()> {
        let (slots, work) = (&mut self.slots, |(at, slot)| work(at, slot));
        match &self.pool {
            Some(pool) => pool.install(|| slots.par_iter_mut().enumerate().try_for_each(work)),
            None => slots.iter_mut().enumerate().try_for_each(work),
        }
    }

    fn rows<'py, T: Element + Copy>(
        &self,
        py: Python<'py>,
        row: impl Fn(&Slot) -> &[T],
    ) -> Bound<'py, PyArray2<T>> {
        let rows: Vec<&[T]> = self.slots.iter().map(row).collect();
        let matrix = Array2::from_shape_vec((rows.len(), rows[0].len()), rows.concat());
        matrix.expect("all tasks have one shape").into_pyarray(py)
    }

    fn column<'py, T: Element>(
        &self,
        py: Python<'py>,
        value: impl Fn(&Outcome) -> T,
    ) -> Bound<'py, PyArray1<T>> {
        PyArray1::from_iter(py, self.slots.iter().map(|slot| value(&slot.outcome)))
    }
}

/// Copies of one task.
#[pyclass(module = "rlgrid._native")]
pub struct Tasks(setup::Exclusive<Inner>);

#[pymethods]
impl Tasks {
    #[new]
    fn new(
        py: Python,
        setup: &Setup,
        count: usize,
        autoreset: &str,
        signals: Vec<String>,
        threads: usize,
    ) -> PyResult<Self> {
        let autoreset = match autoreset {
            "NextStep" => Autoreset::NextStep,
            "SameStep" => Autoreset::SameStep,
            _ => Autoreset::Never,
        };
        let build = || {
            let most = rlgrid::VecEnv::MAX_ENVS;
            require!((1..=most).contains(&count), "`num_envs` must be from 1 to {most}");
            let blueprint = setup.request.blueprint(&setup.registry)?;
            let find = |name: &String| Ok(blueprint.spec().env.schema.find(name)?.0);
            let found = signals.iter().map(find).collect::<Result<_>>()?;
            let blueprint = blueprint.with_signals(signals)?;
            let slot = |_| {
                let (task, terms) = (blueprint.task()?, vec![0.0; blueprint.spec().terms.len()]);
                let series = Series { split: Split::Train, seed: 0, next: 0, stride: 1 };
                Ok(Slot { task, series, outcome: Outcome::default(), terms, ended: None })
            };
            Ok(((0..count).map(slot).collect::<Result<_>>()?, blueprint, found))
        };
        let (slots, blueprint, signals) = py.detach(|| setup.run(build))?;
        let may_test = setup.request.allows_in_sample().map_err(raise)?;
        let pool = (threads != 1).then(|| setup::pool(threads)).transpose()?;
        let inner = Inner { blueprint, slots, signals, may_test, autoreset, pool };
        Ok(Self(setup::Exclusive::new(inner)))
    }

    fn spec(&mut self) -> PyResult<String> {
        to_json(self.0.get().blueprint.spec())
    }

    /// Has one slot begin a series of episodes on a fresh task, so that nothing learned earlier,
    /// such as sampling priorities, carries over.
    fn rewind(
        &mut self,
        at: usize,
        split: &str,
        seed: u64,
        next: u64,
        stride: u64,
    ) -> PyResult<()> {
        let inner = self.0.get();
        let mut rewind = || {
            let series = Series { split: split.parse()?, seed, next, stride };
            if series.split == Split::Test && !inner.may_test {
                if let Some(reason) = overlap(&inner.blueprint.spec().env)? {
                    let remedy = "to play the test all the same, give the setting `in_sample=True`";
                    return Err(Error::input(format!("{reason}; {remedy}")));
                }
                inner.may_test = true;
            }
            (inner.slots[at].task, inner.slots[at].series) = (inner.blueprint.task()?, series);
            Ok(())
        };
        rewind().map_err(raise)
    }

    /// Starts the next episode in the chosen slots.
    fn reset<'py>(
        &mut self,
        py: Python<'py>,
        chosen: Vec<bool>,
    ) -> PyResult<Bound<'py, PyArray2<f32>>> {
        let inner = self.0.get();
        let reset = |at: usize, slot: &mut Slot| {
            if !chosen[at] {
                return Ok(());
            }
            (slot.outcome, slot.ended) = (Outcome::default(), None);
            slot.reset()
        };
        py.detach(|| inner.each(reset)).map_err(raise)?;
        Ok(inner.rows(py, |slot| slot.task.percept().observation))
    }

    fn step<'py>(
        &mut self,
        py: Python<'py>,
        actions: PyReadonlyArray1<f64>,
    ) -> PyResult<Stepped<'py>> {
        let (inner, actions) = (self.0.get(), actions.as_array().to_vec());
        let autoreset = inner.autoreset;
        let step = || {
            let (count, space) = (inner.slots.len(), &inner.blueprint.spec().env.actions);
            let width = space.width();
            require!(
                actions.len() == count * width,
                "expected {count} actions of {space}, not {} numbers",
                actions.len()
            );
            // All are checked first, so that a bad one leaves no env a step ahead of the others.
            actions.chunks(width).try_for_each(|action| space.action(action).map(drop))?;
            require!(
                autoreset != Autoreset::Never || !inner.slots.iter().any(Slot::has_ended),
                "an episode has ended; reset first"
            );
            inner.each(|at, slot| slot.step(&actions[at * width..][..width], autoreset))
        };
        py.detach(step).map_err(raise)?;
        let ended = inner.slots.iter_mut().enumerate().filter_map(|(at, slot)| {
            let Ending { record, observation, signals } = slot.ended.take()?;
            let last = |signal: &Signal| PyArray1::from_slice(py, &signals[signal.range()]);
            let signals = inner.signals.iter().map(last).collect();
            let metrics = record.metrics.iter().map(|measure| measure.value()).collect();
            Some((
                at,
                observation.into_pyarray(py),
                signals,
                metrics,
                record.scenario,
                record.cause,
            ))
        });
        let ended = ended.collect();
        Ok((
            inner.rows(py, |slot| slot.task.percept().observation),
            inner.column(py, |outcome| outcome.reward),
            inner.column(py, |outcome| outcome.status == Status::Terminated),
            inner.column(py, |outcome| outcome.status == Status::Truncated),
            inner.column(py, |outcome| outcome.ticks),
            inner.rows(py, |slot| &slot.terms),
            ended,
        ))
    }

    fn masks<'py>(&mut self, py: Python<'py>) -> Bound<'py, PyArray2<bool>> {
        self.0.get().rows(py, |slot| slot.task.percept().mask)
    }

    fn signal<'py>(&mut self, py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let inner = self.0.get();
        let (signal, _) = inner.blueprint.spec().env.schema.find(name).map_err(raise)?;
        Ok(inner.rows(py, |slot| &slot.task.percept().signals.buffer()[signal.range()]))
    }

    fn picture(&mut self) -> PyResult<Option<String>> {
        self.0.get().slots[0].task.render().map_err(raise)
    }
}

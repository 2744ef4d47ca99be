//! Watches one episode, and keeps what the env's plots ask for.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use rlgrid_core::plot::{Figure, Reduce, RewardMap, Series, Trace};
use rlgrid_core::{
    Blueprint, Episode, Error, Registry, Result, Signals, Status, Task, TaskSpec, Tick, Wiring,
    require,
};
use rlgrid_harness::Player;

use crate::results::{Curve, Example, curve};
use crate::thin::thin;

/// A vector with more elements than this is drawn as its least, mean and greatest.
const MAX_LINES: usize = 24;

/// A plot that names something unknown is left out with a warning, so that no result is lost to it.
pub fn record(
    registry: &Registry,
    player: &Player,
    episode: Episode,
    stop: &AtomicBool,
) -> Result<Example> {
    let mut example = Example::default();
    let player = player.clone().with_all_signals();
    let spec = player.blueprint().spec();
    let mut game = player.game(episode)?;
    let (mut traces, mut pictures) = (Vec::new(), Vec::new());
    for plot in &spec.env.plots {
        let name = plot.name.clone();
        let prepared = match &plot.figure {
            Figure::Trace(trace) => Recorder::new(spec, trace).map(|r| traces.push((name, r))),
            Figure::RewardMap(map) => reward_map(registry, player.blueprint(), game.task(), map)
                .map(|cells| drop(example.reward_maps.insert(name, cells))),
            Figure::Picture { tick } => {
                pictures.push((name, *tick));
                Ok(())
            }
            _ => Ok(()),
        };
        if let Err(error) = prepared {
            tracing::warn!("the plot `{}` of {} is left out: {error}", plot.name, player.name());
        }
    }
    if traces.is_empty() && pictures.is_empty() {
        return Ok(example);
    }

    let mut photograph = |task: &Task, now: Option<u64>| {
        for (name, _) in pictures.extract_if(.., |picture| now.is_none() || picture.1 == now) {
            match task.render() {
                Ok(svg) => example.pictures.extend(svg.map(|svg| (name, svg))),
                Err(error) => tracing::warn!("the plot `{name}` is left out: {error}"),
            }
        }
    };
    let mut tick = 0;
    photograph(game.task(), Some(tick));
    let mut watch = |task: &Task| {
        tick += 1;
        traces.iter_mut().for_each(|(_, recorder)| recorder.watch(task, tick));
        photograph(task, Some(tick));
    };
    while game.step(&mut watch)?.status == Status::Running {
        if stop.load(Ordering::Relaxed) {
            return Err(Error::interrupted());
        }
    }
    photograph(game.task(), None);
    example.traces.extend(traces.into_iter().map(|(name, recorder)| (name, recorder.finish())));
    Ok(example)
}

struct Recorder {
    panels: Vec<Vec<Probe>>,
    last_tick: u64,
}

/// One line.
struct Probe {
    label: String,
    of_terms: bool,
    elements: Range<usize>,
    reduce: Reduce,
    cumulative: bool,
    points: Vec<[f64; 2]>,
}

impl Recorder {
    fn new(spec: &TaskSpec, trace: &Trace) -> Result<Self> {
        let mut panels = Vec::new();
        for panel in &trace.panels {
            let probes = panel.series.iter().map(|series| probes(spec, series));
            panels.push(probes.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect());
        }
        Ok(Self { panels, last_tick: trace.ticks.unwrap_or(u64::MAX) })
    }

    fn watch(&mut self, task: &Task, tick: u64) {
        for probe in self.panels.iter_mut().flatten().filter(|_| tick <= self.last_tick) {
            let all =
                if probe.of_terms { task.tick_terms() } else { task.percept().signals.buffer() };
            let values = all[probe.elements.clone()].iter().copied();
            let value = match probe.reduce {
                Reduce::Min => values.fold(f64::NAN, f64::min),
                Reduce::Max => values.fold(f64::NAN, f64::max),
                Reduce::Mean => values.sum::<f64>() / probe.elements.len() as f64,
                _ => values.sum(),
            };
            let before =
                probe.points.last().filter(|_| probe.cumulative).map_or(0.0, |last| last[1]);
            if value.is_finite() {
                probe.points.push([tick as f64, before + value]);
            }
        }
    }

    fn finish(self) -> Vec<Vec<(String, Curve)>> {
        let line = |probe: Probe| (probe.label, curve(thin(probe.points)));
        self.panels.into_iter().map(|probes| probes.into_iter().map(line).collect()).collect()
    }
}

fn probes(spec: &TaskSpec, series: &Series) -> Result<Vec<Probe>> {
    let term = series.source.strip_prefix("reward/");
    let (name, elements, labels, mut reduce) = match term {
        Some("") => ("reward", 0..spec.terms.len(), None, Reduce::Sum),
        Some("*") => ("reward", 0..spec.terms.len(), Some(&spec.terms), series.reduce),
        // The user may have chosen a reward without this term.
        Some(term) => match spec.terms.iter().position(|known| known == term) {
            Some(at) => (term, at..at + 1, None, Reduce::Sum),
            None => return Ok(Vec::new()),
        },
        None => {
            let (signal, info) = spec.env.schema.find(&series.source)?;
            (info.name.as_str(), signal.range(), info.labels.get("name"), series.reduce)
        }
    };
    if elements.len() == 1 && labels.is_none() {
        reduce = Reduce::Sum;
    }
    let name = if series.label.is_empty() { name } else { &series.label };
    let probe = |label: String, elements: Range<usize>, reduce: Reduce| {
        let (of_terms, cumulative) = (term.is_some(), series.cumulative);
        Probe { label, of_terms, elements, reduce, cumulative, points: Vec::new() }
    };
    let element = |(index, at): (usize, usize)| {
        let label = match labels.and_then(|labels| labels.get(index)) {
            Some(label) if series.label.is_empty() => label.clone(),
            Some(label) => format!("{name} {label}"),
            None => format!("{name} {index}"),
        };
        probe(label, at..at + 1, Reduce::Sum)
    };
    Ok(match reduce {
        Reduce::Each if elements.len() <= MAX_LINES => elements.enumerate().map(element).collect(),
        Reduce::Each => [(Reduce::Min, "least"), (Reduce::Mean, "mean"), (Reduce::Max, "greatest")]
            .map(|(reduce, word)| probe(format!("{name}, {word}"), elements.clone(), reduce))
            .into(),
        reduce => vec![probe(name.to_owned(), elements, reduce)],
    })
}

fn reward_map(
    registry: &Registry,
    blueprint: &Blueprint,
    start: &Task,
    map: &RewardMap,
) -> Result<Vec<[f64; 3]>> {
    let spec = blueprint.spec();
    let choice = blueprint.config().reward.ok_or_else(|| Error::failure("there is no reward"))?;
    let entry = registry.reward(blueprint.config().env.name(), choice.name())?;
    let mut reward = entry.build(&choice.settings(), &mut Wiring::new(&spec.env))?;
    let signals = map.signals.iter().map(|name| Ok(spec.env.schema.find(name)?.0));
    let signals: Vec<_> = signals.collect::<Result<_>>()?;
    let at_start = start.percept().signals;
    let mut cells = Vec::new();
    for cell in &map.cells {
        require!(cell.len() == 2 + signals.len(), "a cell needs x, y and a value for each signal");
        let (mut buffer, mut terms) = (at_start.buffer().to_vec(), vec![0.0; spec.terms.len()]);
        signals
            .iter()
            .zip(&cell[2..])
            .for_each(|(signal, &value)| buffer[signal.range()].fill(value));
        reward.reset(at_start)?;
        reward.score(Signals::new(&buffer), Tick::Decide, &mut terms)?;
        cells.push([cell[0], cell[1], terms.iter().sum()]);
    }
    cells.retain(|cell: &[f64; 3]| cell.iter().all(|value| value.is_finite()));
    Ok(cells)
}

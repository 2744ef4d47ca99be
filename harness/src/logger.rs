//! What a run writes down as it trains: episodes, learner metrics and validations.

use std::collections::VecDeque;

use rlgrid_core::{EpisodeRecord, Measure, Pool, Result, Scalars, TaskSpec};
use serde::{Deserialize, Serialize};

use crate::csv_log::{CsvLog, Extent};
use crate::folder::RunFolder;
use crate::tensorboard::{EventFile, LastStep};

/// Running means cover this many episodes, as in Stable-Baselines3.
const WINDOW: usize = 100;
const STEP_COLUMN: &str = "time/total_timesteps";

/// How far the logger had come at a checkpoint.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct LoggerState {
    extents: Option<Extents>,
    episodes: u64,
    recent: VecDeque<EpisodeRecord>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Extents {
    episodes: Extent,
    progress: Extent,
    validation: Option<Extent>,
    events: Option<LastStep>,
}

impl LoggerState {
    /// For a branch, whose files start empty.
    pub fn forget_files(&mut self) {
        self.extents = None;
    }
}

pub(crate) struct Logger {
    folder: RunFolder,
    episode_log: CsvLog,
    progress_log: CsvLog,
    validation_log: Option<CsvLog>,
    events: EventFile,
    /// The name and pooling of each running mean: the metrics, then the reward terms.
    running: Vec<(String, Pool)>,
    episodes: u64,
    recent: VecDeque<EpisodeRecord>,
}

impl Logger {
    pub fn open(
        folder: &RunFolder,
        task: &TaskSpec,
        state: LoggerState,
        steps: u64,
    ) -> Result<Self> {
        let metrics = || task.metrics.iter().map(|metric| metric.name.clone());
        let terms = || task.terms.iter().map(|term| format!("reward/{term}"));
        let mut extents = state.extents.unwrap_or_else(|| {
            let leading = ["step", "episode", "scenario", "ending", "decisions"].map(str::to_owned);
            Extents {
                episodes: Extent::empty(
                    leading.into_iter().chain(metrics()).chain(terms()).collect(),
                ),
                progress: Extent::empty(vec![STEP_COLUMN.to_owned()]),
                validation: None,
                events: Some(LastStep::default()),
            }
        });
        extents.episodes.append_columns(terms());
        let running = task.metrics.iter().map(|metric| match metric.name.as_str() {
            "return" => ("rollout/ep_rew_mean".to_owned(), Pool::Mean),
            "length" => ("rollout/ep_len_mean".to_owned(), Pool::Mean),
            // A sum would grow with the window.
            name if metric.pool == Pool::Sum => (format!("env/{name}"), Pool::Mean),
            name => (format!("env/{name}"), metric.pool),
        });
        if extents.validation.is_none() {
            // Any that is there was written after the checkpoint.
            let _ = std::fs::remove_file(folder.validation_file());
        }
        Ok(Self {
            folder: folder.clone(),
            episode_log: CsvLog::open(folder.episodes_file(), extents.episodes)?,
            progress_log: CsvLog::open(folder.progress_file(), extents.progress)?,
            validation_log: extents
                .validation
                .map(|e| CsvLog::open(folder.validation_file(), e))
                .transpose()?,
            events: EventFile::create(
                folder.path(),
                extents.events.unwrap_or(LastStep::after(steps)),
            )?,
            running: running.chain(terms().map(|name| (name, Pool::Mean))).collect(),
            episodes: state.episodes,
            recent: state.recent,
        })
    }

    pub fn episode(&mut self, step: u64, record: EpisodeRecord) -> Result<()> {
        let ending = if record.terminated { "terminated" } else { "truncated" };
        let ending = if record.cut { "cut" } else { ending };
        let ending = record.cause.as_deref().unwrap_or(ending);
        let (index, length, total) = (record.episode.index, record.length(), record.total_reward());
        tracing::debug!("episode {index} {ending} after {length} ticks with return {total:.4}");
        let log = &mut self.episode_log;
        log.number(step as f64)?;
        log.number(index as f64)?;
        log.text(record.scenario.as_deref().unwrap_or_default())?;
        log.text(ending)?;
        log.number(record.decisions as f64)?;
        measures(&record).try_for_each(|measure| log.number(measure.value()))?;
        log.end_row()?;
        self.episodes += 1;
        if self.recent.len() == WINDOW {
            self.recent.pop_front();
        }
        self.recent.push_back(record);
        Ok(())
    }

    /// Writes a row of the learner's metrics and the running means.
    pub fn progress(
        &mut self,
        steps: u64,
        counters: &[(&str, f64)],
        learner: &Scalars,
    ) -> Result<()> {
        let mut row = vec![(STEP_COLUMN, steps as f64), ("time/episodes", self.episodes as f64)];
        row.extend(counters);
        for (at, (name, pool)) in self.running.iter().enumerate() {
            row.push((name, pool.over(self.recent.iter().filter_map(|r| measures(r).nth(at)))));
        }
        learner.entries().for_each(|entry| row.push(entry));
        self.progress_log.named_row(&row)?;
        self.events.scalars(steps, &row)
    }

    /// Writes one validation's pooled metrics, which start with `return` and `length`.
    pub fn validation(&mut self, steps: u64, pooled: &[(&str, f64)]) -> Result<()> {
        let log = match &mut self.validation_log {
            Some(log) => log,
            none => none.insert(CsvLog::open(
                self.folder.validation_file(),
                Extent::empty(vec!["step".to_owned()]),
            )?),
        };
        log.named_row(&[&[("step", steps as f64)], pooled].concat())?;
        let tags: Vec<String> = (pooled.iter())
            .map(|(name, _)| match *name {
                "return" => "eval/mean_reward".to_owned(),
                "length" => "eval/mean_ep_length".to_owned(),
                name => format!("eval/{name}"),
            })
            .collect();
        let scalars: Vec<_> =
            tags.iter().zip(pooled).map(|(tag, (_, value))| (tag.as_str(), *value)).collect();
        self.events.scalars(steps, &scalars)
    }

    pub fn episodes(&self) -> u64 {
        self.episodes
    }

    /// The mean return and length of the latest episodes.
    pub fn recent_means(&self) -> Option<(f64, f64)> {
        let mean = |of: fn(&EpisodeRecord) -> f64| {
            self.recent.iter().map(of).sum::<f64>() / self.recent.len() as f64
        };
        (!self.recent.is_empty())
            .then(|| (mean(EpisodeRecord::total_reward), mean(EpisodeRecord::length)))
    }

    /// Lets other programs see what has been written.
    pub fn flush(&mut self) -> Result<()> {
        self.episode_log.flush()?;
        self.progress_log.flush()?;
        self.validation_log.as_mut().map(CsvLog::flush).transpose()?;
        self.events.flush()
    }

    /// Puts everything on disk, so that a checkpoint never accounts for rows that were lost.
    pub fn state(&mut self) -> Result<LoggerState> {
        let extents = Extents {
            episodes: self.episode_log.sync()?,
            progress: self.progress_log.sync()?,
            validation: self.validation_log.as_mut().map(CsvLog::sync).transpose()?,
            events: Some(self.events.sync()?),
        };
        Ok(LoggerState {
            extents: Some(extents),
            episodes: self.episodes,
            recent: self.recent.clone(),
        })
    }
}

fn measures(record: &EpisodeRecord) -> impl Iterator<Item = Measure> {
    record.metrics.iter().copied().chain(record.terms.iter().copied().map(Measure::of))
}

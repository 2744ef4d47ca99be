//! One chronic: the time series that drive a grid, one row per step.

use std::ops::Range;

use chrono::{Datelike, NaiveDate, NaiveDateTime, TimeDelta};
use rlgrid_core::random::{RngExt, Stream};
use serde::{Deserialize, Serialize};

use crate::orders::Orders;

/// Of all the series of one chronic.
pub(crate) const MAX_VALUES: usize = 64_000_000;

/// One quantity of several elements. The last row holds for ever, so a constant needs only one.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Series {
    width: usize,
    values: Vec<f32>,
}

impl Series {
    pub fn new(width: usize, mut values: Vec<f32>) -> Self {
        if values[width..] == values[..values.len() - width] {
            values.truncate(width);
        }
        values.shrink_to_fit();
        Self { width, values }
    }

    pub fn constant(row: impl Iterator<Item = f64>) -> Self {
        let values: Vec<f32> = row.map(|value| value as f32).collect();
        Self::new(values.len(), values)
    }

    #[inline]
    pub fn row(&self, row: usize) -> &[f32] {
        let start = (row * self.width).min(self.values.len() - self.width);
        &self.values[start..start + self.width]
    }
}

/// One row: MW, MVAr, MW, kV and MW.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Injections<'a> {
    pub load_p: &'a [f32],
    pub load_q: &'a [f32],
    pub gen_p: &'a [f32],
    pub gen_v: &'a [f32],
    /// What storage draws; nothing if it is empty.
    pub storage_p: &'a [f32],
}

impl<'a> Injections<'a> {
    fn new([load_p, load_q, gen_p, gen_v]: [&'a [f32]; 4]) -> Self {
        Self { load_p, load_q, gen_p, gen_v, storage_p: &[] }
    }

    pub fn total_load(self) -> f64 {
        self.load_p.iter().copied().map(f64::from).sum()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Chronic {
    pub rows: usize,
    /// One interval before the time of row 0.
    pub start: NaiveDateTime,
    pub interval_minutes: u32,
    /// In the order of the fields of [`Injections`].
    pub actual: [Series; 4],
    /// Row t forecasts row t + 1. Where there is none, the present values stand in.
    pub forecast: [Option<Series>; 4],
    pub maintenance: Outages,
    pub hazards: Outages,
    pub random_maintenance: Option<RandomMaintenance>,
    /// What makes its first topology of the grid's.
    pub initial_state: Orders,
}

impl Chronic {
    #[inline]
    pub fn injections(&self, row: usize) -> Injections<'_> {
        Injections::new(self.actual.each_ref().map(|series| series.row(row)))
    }

    /// What is expected of the row after `row`.
    pub fn forecast(&self, row: usize) -> Injections<'_> {
        let series = |at: usize| self.forecast[at].as_ref().unwrap_or(&self.actual[at]);
        Injections::new(std::array::from_fn(|at| series(at).row(row)))
    }

    pub fn time(&self, row: usize) -> NaiveDateTime {
        self.start + TimeDelta::minutes((row as i64 + 1) * i64::from(self.interval_minutes))
    }

    pub fn step_hours(&self) -> f64 {
        f64::from(self.interval_minutes) / 60.0
    }

    /// Roughly the memory that it takes.
    pub fn bytes(&self) -> usize {
        let series = self.actual.iter().chain(self.forecast.iter().flatten());
        let outages = self.maintenance.spans().chain(self.hazards.spans()).count();
        series.map(|s| size_of_val(&s.values[..])).sum::<usize>()
            + outages * size_of::<Range<usize>>()
    }
}

/// The rows in which lines are forced out: for each line that ever is, its spans in order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Outages(Vec<(usize, Vec<Range<usize>>)>);

impl Outages {
    pub const NONE: &Self = &Self(Vec::new());

    /// Adds rows that are no earlier than those that the line has.
    pub fn add(&mut self, line: usize, rows: Range<usize>) {
        let at = self.0.binary_search_by_key(&line, |entry| entry.0).unwrap_or_else(|at| {
            self.0.insert(at, (line, Vec::new()));
            at
        });
        match self.0[at].1.last_mut() {
            Some(last) if last.end >= rows.start => last.end = rows.end,
            _ => self.0[at].1.push(rows),
        }
    }

    pub fn spans(&self) -> impl Iterator<Item = (usize, &Range<usize>)> {
        self.0.iter().flat_map(|(line, spans)| spans.iter().map(|span| (*line, span)))
    }

    /// Each line's present or next outage.
    #[inline]
    pub fn upcoming(&self, row: usize) -> impl Iterator<Item = (usize, &Range<usize>)> {
        self.0.iter().filter_map(move |(line, spans)| {
            Some((*line, spans.get(spans.partition_point(|span| span.end <= row))?))
        })
    }

    /// Each line that is out, with the rows that remain, this one included.
    #[inline]
    pub fn present(&self, row: usize) -> impl Iterator<Item = (usize, usize)> {
        let begun = self.upcoming(row).filter(move |(_, span)| span.start <= row);
        begun.map(move |(line, span)| (line, span.end - row))
    }
}

/// Maintenance in working hours, on lines chosen afresh each working day.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct RandomMaintenance {
    pub lines: Vec<usize>,
    pub hours: Range<u32>,
    /// For each month, a line's chance of being chosen on one day.
    pub chance: [f64; 12],
    /// For each month, the most lines out on one day.
    pub most: [usize; 12],
    /// Monday is 0.
    pub weekdays: Vec<u32>,
}

impl RandomMaintenance {
    /// As Grid2Op draws it. It counts days in rows from the start's date, whatever its time of day,
    /// so that a start at 23:55 has each weekday's outages a day later than the clock says.
    pub fn draw(&self, chronic: &Chronic, stream: &mut Stream) -> Outages {
        let last =
            chronic.time(chronic.rows - 1) - TimeDelta::minutes(chronic.interval_minutes.into());
        self.draw_between(chronic, chronic.start.date()..last.date(), stream)
    }

    /// Row 0 starts the first of the dates.
    pub fn draw_between(
        &self,
        chronic: &Chronic,
        dates: Range<NaiveDate>,
        stream: &mut Stream,
    ) -> Outages {
        let (mut outages, mut chosen) = (Outages::default(), Vec::new());
        let rows_in = |hours: u32| (hours * 60 / chronic.interval_minutes) as usize;
        for (day, date) in dates.start.iter_days().take_while(|&date| date < dates.end).enumerate()
        {
            let month = date.month0() as usize;
            chosen.clear();
            if self.weekdays.contains(&date.weekday().num_days_from_monday()) {
                chosen.extend(self.lines.iter().filter(|_| stream.random_bool(self.chance[month])));
            }
            while chosen.len() > self.most[month] {
                chosen.swap_remove(stream.random_range(0..chosen.len()));
            }
            let row = |hour| (day * rows_in(24) + rows_in(hour)).min(chronic.rows);
            let rows = row(self.hours.start)..row(self.hours.end);
            if !rows.is_empty() {
                chosen.iter().for_each(|&line| outages.add(line, rows.clone()));
            }
        }
        outages
    }
}

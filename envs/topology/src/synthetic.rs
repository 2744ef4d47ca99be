//! Seeded chronics with the statistics of Grid2Op's: daily and weekly load, wind and sun.

use std::f64::consts::PI;

use chrono::{Datelike, NaiveDate, NaiveDateTime, TimeDelta, Timelike};
use rand_distr::StandardNormal;
use rlgrid_core::Result;
use rlgrid_core::random::{self, RngExt, Stream};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::chronic::{Chronic, Outages, RandomMaintenance, Series};
use crate::grid::Grid;
use crate::library::Source;
use crate::nameplate::Generator;
use crate::orders::Orders;

pub(crate) const INTERVAL_MINUTES: u32 = 5;
const STEP_HOURS: f64 = INTERVAL_MINUTES as f64 / 60.0;
const ROWS_PER_DAY: usize = 288;
/// Each load's white noise, which is also what its forecast misses.
pub(crate) const LOAD_NOISE: f64 = 0.011;
const REACTIVE_SHARE: f64 = 0.7;
/// Generation is scheduled to cover the losses too.
const SCHEDULED_SHARE: f64 = 1.02;
/// How slowly the level that all loads share drifts.
pub(crate) const LEVEL_HOURLY_CORRELATION: f64 = 0.995;
const SUNRISE: f64 = 7.0;
const SUNSET: f64 = 16.0;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct GeneratorSettings {
    /// Chooses the chronics. It is apart from the run's seed, so that all runs meet the same data.
    pub seed: u64,
    /// How many chronics there are, over all splits.
    #[schemars(range(min = 1, max = 100_000))]
    chronics: usize,
    /// The length of each.
    #[schemars(range(min = 1, max = 366))]
    days: usize,
    /// Multiplies every load.
    #[schemars(range(max = 10), extend("exclusiveMinimum" = 0))]
    pub load_scale: f64,
    /// The chance that a working day has one line in maintenance from 9:00 to 17:00.
    #[schemars(range(min = 0, max = 1))]
    pub maintenance_chance: f64,
}

impl GeneratorSettings {
    pub const FOR_FOLDERS: Self = Self::new(1000, 3, 1.0);

    pub const fn new(chronics: usize, days: usize, load_scale: f64) -> Self {
        Self { seed: 0, chronics, days, load_scale, maintenance_chance: 0.0 }
    }

    pub fn names(self) -> Vec<String> {
        let digits = (self.chronics - 1).to_string().len().max(4);
        (0..self.chronics).map(|id| format!("{id:0digits$}")).collect()
    }

    pub fn rows(self) -> usize {
        self.days * ROWS_PER_DAY + 1
    }

    pub fn maintenance(self, lines: &[usize], chronic: &Chronic, stream: &mut Stream) -> Outages {
        // Each line's chance, such that the chance of at least one is the setting.
        let chance = 1.0 - (1.0 - self.maintenance_chance).powf(1.0 / lines.len() as f64);
        let (lines, weekdays) = (lines.to_vec(), (0..5).collect());
        let dates = chronic.time(0).date()..chronic.time(chronic.rows - 1).date();
        RandomMaintenance { lines, hours: 9..17, chance: [chance; 12], most: [1; 12], weekdays }
            .draw_between(chronic, dates, stream)
    }
}

impl Default for GeneratorSettings {
    fn default() -> Self {
        Self::new(100, 7, 1.0)
    }
}

/// The statistics of one grid's chronics. Its loads' own powers are their means.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Climate {
    /// The load factor at 0, 2, ..., 22 o'clock.
    daily: [f64; 12],
    /// The load factor from Monday to Sunday.
    weekly: [f64; 7],
    /// The relative standard deviation of the level that all loads share.
    level_std: f64,
    /// The same, of each load's own slow deviation.
    own_std: f64,
    own_hourly_correlation: f64,
    wind: Wind,
    /// The sun's peak, as a share of a solar generator's capacity.
    #[serde(default)]
    solar_peak: f64,
    /// The lines whose loss does not split the grid.
    maintainable: Vec<usize>,
}

/// In MW, before the output is clipped to between 0 and `most`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Wind {
    mean: f64,
    std_between_chronics: f64,
    std_within: f64,
    most: f64,
    /// The natural frequency of the damped oscillator that noise drives.
    radians_per_hour: f64,
}

pub(crate) struct Generated {
    climate: Climate,
    settings: GeneratorSettings,
    names: Vec<String>,
}

impl Generated {
    pub fn new(climate: Climate, settings: GeneratorSettings) -> Self {
        Self { climate, settings, names: settings.names() }
    }
}

impl Source for Generated {
    fn names(&self) -> &[String] {
        &self.names
    }

    fn rows(&self, _: &Grid, _: usize) -> Result<usize> {
        Ok(self.settings.rows())
    }

    fn load(&self, grid: &Grid, id: usize) -> Result<Chronic> {
        let (rows, generators) = (self.rows(grid, id)?, &grid.plate.generators);
        let mut stream = random::stream(self.settings.seed, "chronic", id as u64);
        // Whole weeks start on a Monday; shorter chronics follow one another through the week.
        let monday = NaiveDate::from_ymd_opt(2019, 1, 7).expect("a real date");
        let first =
            NaiveDateTime::from(monday) + TimeDelta::days((id * self.settings.days % 7) as i64);
        let interval = TimeDelta::minutes(INTERVAL_MINUTES.into());
        let mut weather = Weather::new(&self.climate, grid, &mut stream);
        let (mut actual, mut forecast) = <(Powers, Powers)>::default();
        let (mut expected, mut real) = (Vec::new(), Vec::new());
        for row in 0..=rows {
            let time = first + interval * row as i32;
            let (wind, sun) = weather.advance(time, &mut stream);
            let factor =
                self.settings.load_scale * self.climate.shape(time) * (1.0 + weather.level.value);
            let loads = grid.plate.loads.iter().zip(&weather.own);
            expected.clear();
            expected.extend(loads.map(|(load, own)| load.mw * factor * (1.0 + own.value)));
            if row > 0 {
                forecast.push(generators, &expected, wind, sun);
            }
            if row < rows {
                real.clear();
                real.extend(
                    expected.iter().map(|mw| mw * (1.0 + LOAD_NOISE * normal(&mut stream))),
                );
                actual.push(generators, &real, wind, sun);
            }
        }
        let mut chronic = Chronic {
            rows,
            start: first - interval,
            interval_minutes: INTERVAL_MINUTES,
            actual: actual.into_series(grid),
            forecast: forecast.into_series(grid).map(Some),
            maintenance: Outages::default(),
            hazards: Outages::default(),
            random_maintenance: None,
            initial_state: Orders::default(),
        };
        if self.settings.maintenance_chance > 0.0 {
            chronic.maintenance =
                self.settings.maintenance(&self.climate.maintainable, &chronic, &mut stream);
        }
        Ok(chronic)
    }
}

pub(crate) fn normal(stream: &mut Stream) -> f64 {
    stream.sample(StandardNormal)
}

pub(crate) fn hour_of_day(time: NaiveDateTime) -> f64 {
    f64::from(time.num_seconds_from_midnight()) / 3600.0
}

impl Climate {
    /// The load factor that the clock and the calendar give.
    fn shape(&self, time: NaiveDateTime) -> f64 {
        let hour = hour_of_day(time);
        // A day's factor holds until 21:00, and then blends into the next day's.
        let day = f64::from(time.weekday().num_days_from_monday()) + ((hour - 21.0) / 3.0).max(0.0);
        periodic(&self.daily, hour / 2.0) * periodic(&self.weekly, day)
    }
}

/// Interpolates linearly in a table that wraps around.
pub(crate) fn periodic(table: &[f64], at: f64) -> f64 {
    let (before, after) = (table[at as usize], table[(at as usize + 1) % table.len()]);
    before + (after - before) * at.fract()
}

/// A stationary first-order autoregression with mean 0.
pub(crate) struct Drift {
    pub value: f64,
    memory: f64,
    kick: f64,
}

impl Drift {
    pub fn new(std: f64, hourly_correlation: f64, stream: &mut Stream) -> Self {
        let memory = hourly_correlation.powf(STEP_HOURS);
        Self { value: std * normal(stream), memory, kick: std * (1.0 - memory * memory).sqrt() }
    }

    pub fn advance(&mut self, stream: &mut Stream) {
        self.value = self.memory * self.value + self.kick * normal(stream);
    }
}

struct Weather<'a> {
    climate: &'a Climate,
    level: Drift,
    own: Vec<Drift>,
    wind_mean: f64,
    /// The wind oscillator's position, of variance 1, and its speed per hour.
    gust: (f64, f64),
    /// The share of the sun's peak that today reaches.
    clearness: f64,
}

impl<'a> Weather<'a> {
    fn new(climate: &'a Climate, grid: &Grid, stream: &mut Stream) -> Self {
        let own = |_| Drift::new(climate.own_std, climate.own_hourly_correlation, stream);
        Self {
            climate,
            own: grid.plate.loads.iter().map(own).collect(),
            level: Drift::new(climate.level_std, LEVEL_HOURLY_CORRELATION, stream),
            wind_mean: climate.wind.mean + climate.wind.std_between_chronics * normal(stream),
            gust: (normal(stream), climate.wind.radians_per_hour * normal(stream)),
            clearness: 1.0,
        }
    }

    /// Moves to `time`, and gives the wind in MW and the sun as a share of capacity.
    fn advance(&mut self, time: NaiveDateTime, stream: &mut Stream) -> (f64, f64) {
        self.own.iter_mut().chain([&mut self.level]).for_each(|drift| drift.advance(stream));
        let (wind, (position, speed)) = (&self.climate.wind, &mut self.gust);
        let frequency = wind.radians_per_hour;
        let kick = (2.0 * frequency.powi(3) * STEP_HOURS).sqrt() * normal(stream);
        *speed += kick - frequency * (*speed + frequency * *position) * STEP_HOURS;
        *position += *speed * STEP_HOURS;
        let hour = hour_of_day(time);
        if hour == 0.0 {
            self.clearness = stream.random_range(0.3..1.0);
        }
        let height = (PI * ((hour - SUNRISE) / (SUNSET - SUNRISE)).clamp(0.0, 1.0)).sin();
        let sun = self.climate.solar_peak * self.clearness * height * height;
        ((self.wind_mean + wind.std_within * *position).clamp(0.0, wind.most), sun)
    }
}

#[derive(Default)]
struct Powers {
    load_p: Vec<f32>,
    load_q: Vec<f32>,
    gen_p: Vec<f32>,
}

impl Powers {
    /// Adds a row. The generators that follow neither wind nor sun share what is left equally.
    fn push(&mut self, generators: &[Generator], loads: &[f64], wind: f64, sun: f64) {
        let rounded = |mw: f64| ((mw * 100.0).round() / 100.0) as f32;
        self.load_p.extend(loads.iter().map(|&mw| rounded(mw)));
        self.load_q.extend(loads.iter().map(|mw| rounded(mw * REACTIVE_SHARE)));
        let given = generators.iter().map(|unit| match unit.source.as_str() {
            "wind" => Some(wind),
            "solar" => Some(sun * unit.max_mw),
            _ => None,
        });
        let rest =
            SCHEDULED_SHARE * loads.iter().sum::<f64>() - given.clone().flatten().sum::<f64>();
        let share = rest.max(0.0) / given.clone().filter(Option::is_none).count() as f64;
        self.gen_p.extend(given.map(|mw| rounded(mw.unwrap_or(share))));
    }

    fn into_series(self, grid: &Grid) -> [Series; 4] {
        let (loads, generators) = (grid.plate.loads.len(), &grid.plate.generators);
        [
            Series::new(loads, self.load_p),
            Series::new(loads, self.load_q),
            Series::new(generators.len(), self.gen_p),
            Series::constant(generators.iter().map(|unit| unit.kv)),
        ]
    }
}

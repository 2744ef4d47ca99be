//! The folders under `chronics/`.

use std::path::{Path, PathBuf};

use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime, Timelike};
use rlgrid_core::{Error, Result, require};
use rlgrid_tables::Text;

use super::config::{Feed, OutageFeed};
use super::series::{Content, ENDINGS, Elements, SeriesFile};
use super::{MAX_SMALL_MIB, actions, maintenance};
use crate::chronic::{Chronic, MAX_VALUES, Outages, Series};
use crate::grid::Grid;
use crate::library::{Files, Source};
use crate::orders::Orders;

/// In the order of [`Chronic::actual`].
pub(super) const STEMS: [&str; 4] = ["load_p", "load_q", "prod_p", "prod_v"];
const PYPOWNET_STEMS: [&str; 4] = ["_N_loads_p", "_N_loads_q", "_N_prods_p", "_N_prods_v"];
const OUTAGE_STEMS: [&str; 2] = ["maintenance", "hazards"];
const SMALL_FILES: [&str; 4] =
    ["start_datetime.info", "time_interval.info", "maintenance_meta.json", "init_state.json"];
const VOLTAGES: usize = 3;
const MAX_CHRONICS: usize = 100_000;

pub(super) struct ChronicFolders {
    root: PathBuf,
    names: Vec<String>,
    feed: Feed,
    draws_maintenance: bool,
    reads_initial_state: bool,
}

/// One file's values, in rows of `width`.
struct Read {
    file: SeriesFile,
    width: usize,
    values: Vec<f32>,
}

impl Read {
    fn rows(&self) -> usize {
        self.values.len() / self.width
    }

    fn wrong_length(&self, expected: impl std::fmt::Display) -> Error {
        Error::reading(&self.file.0, format!("it has {} rows, but {expected}", self.rows()))
    }
}

impl ChronicFolders {
    pub fn find(
        folder: &Path,
        feed: Feed,
        draws_maintenance: bool,
        reads_initial_state: bool,
    ) -> Result<Self> {
        let (root, names) = match feed.is_single {
            true => (folder.to_owned(), vec!["chronics".to_owned()]),
            false => (folder.join("chronics"), Self::list(&folder.join("chronics"))?),
        };
        let draws_maintenance = draws_maintenance && feed.outages == OutageFeed::Drawn;
        Ok(Self { root, names, feed, draws_maintenance, reads_initial_state })
    }

    /// The length of the first chronic's steps.
    pub fn step_minutes(&self) -> Result<u32> {
        Ok(self.clock(&self.root.join(&self.names[0]))?.1)
    }

    fn list(root: &Path) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in root.read_dir().map_err(|cause| Error::reading(root, cause))? {
            let entry = entry.map_err(|cause| Error::reading(root, cause))?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if entry.path().is_dir() && !name.starts_with('.') && !name.starts_with("__") {
                names.push(name);
            }
            require!(
                names.len() <= MAX_CHRONICS,
                "{} has over {MAX_CHRONICS} chronics",
                root.display()
            );
        }
        require!(!names.is_empty(), "{} has no chronic folders", root.display());
        names.sort();
        Ok(names)
    }

    fn stem(&self, at: usize, is_forecast: bool) -> String {
        match (self.feed.pypownet, is_forecast) {
            (false, false) => STEMS[at].to_owned(),
            (false, true) => format!("{}_forecasted", STEMS[at]),
            (true, false) => PYPOWNET_STEMS[at].to_owned(),
            (true, true) => format!("{}_planned", PYPOWNET_STEMS[at]),
        }
    }

    fn max_rows(&self) -> usize {
        self.feed.max_rows.unwrap_or(usize::MAX)
    }

    /// Reads the file of one of [`STEMS`], or so many rows of its forecast, if it is there.
    fn quantity(
        &self,
        grid: &Grid,
        folder: &Path,
        at: usize,
        forecast: Option<usize>,
    ) -> Result<Option<Read>> {
        let stem = self.stem(at, forecast.is_some());
        let renames = &self.feed.renames;
        let elements = match at {
            0 | 1 => Elements { kind: "load", names: &grid.load_names, renames: &renames.loads },
            _ => Elements {
                kind: "generator",
                names: &grid.generator_names,
                renames: &renames.prods,
            },
        };
        read(
            folder,
            &stem,
            elements,
            if at == VOLTAGES { Content::Voltages } else { Content::Powers },
            forecast.unwrap_or(self.max_rows()),
        )
    }

    /// The first of the four series that a chronic has, which sets its length.
    fn first(&self, grid: &Grid, folder: &Path) -> Result<(usize, Read)> {
        for at in 0..STEMS.len() {
            if let Some(read) = self.quantity(grid, folder, at, None)? {
                require!(read.rows() >= 2, "{}", read.wrong_length("a chronic needs at least 2"));
                return Ok((at, read));
            }
        }
        Err(Error::input(format!("{} has no load_p.csv or other series", folder.display())))
    }

    fn actual(&self, grid: &Grid, folder: &Path) -> Result<(usize, [Series; 4])> {
        let (first_at, first) = self.first(grid, folder)?;
        let width = grid.plate.loads.len() + grid.plate.generators.len();
        require!(
            4 * width * first.rows() <= MAX_VALUES,
            "{}",
            first.wrong_length(format!(
                "a chronic and its forecasts are limited to {MAX_VALUES} values"
            ))
        );
        let (rows, first_name) =
            (first.rows(), first.file.0.file_name().unwrap_or_default().to_owned());
        let (loads, generators) = (&grid.plate.loads, &grid.plate.generators);
        let mut all = [
            Series::constant(loads.iter().map(|load| load.mw)),
            Series::constant(loads.iter().map(|load| load.mvar)),
            Series::constant(generators.iter().map(|unit| unit.mw)),
            Series::constant(generators.iter().map(|unit| unit.kv)),
        ];
        let mut first = Some(first);
        for (at, series) in all.iter_mut().enumerate() {
            match if at == first_at { first.take() } else { self.quantity(grid, folder, at, None)? }
            {
                Some(read) if read.rows() == rows => *series = Series::new(read.width, read.values),
                Some(read) => {
                    return Err(read.wrong_length(format!("{} has {rows}", first_name.display())));
                }
                // Recent folders leave the voltages out as a matter of course.
                None if at == VOLTAGES => {}
                None => tracing::warn!(
                    "{} has no {}.csv, so the values of grid.json hold",
                    folder.display(),
                    STEMS[at]
                ),
            }
        }
        Ok((rows, all))
    }

    fn forecast(
        &self,
        grid: &Grid,
        folder: &Path,
        at: usize,
        rows: usize,
    ) -> Result<Option<Series>> {
        if !self.feed.forecasts {
            return Ok(None);
        }
        let horizons = self.feed.horizons.len().max(1);
        // The last row has nothing to forecast, and may hold filler.
        let needed = (rows - 1).saturating_mul(horizons);
        let Some(read) = self.quantity(grid, folder, at, Some(needed))? else { return Ok(None) };
        require!(
            read.rows() >= needed,
            "{}",
            read.wrong_length(format!("the chronic needs {needed}"))
        );
        let nearest = read.values.chunks(read.width).step_by(horizons);
        Ok(Some(Series::new(read.width, nearest.flatten().copied().collect())))
    }

    fn outages(&self, grid: &Grid, folder: &Path, stem: &str, rows: usize) -> Result<Outages> {
        let elements =
            Elements { kind: "line", names: &grid.line_names, renames: &self.feed.renames.lines };
        let mut outages = Outages::default();
        let is_played = self.feed.outages != OutageFeed::None
            && !(self.draws_maintenance && stem == "maintenance");
        if is_played
            && let Some(read) = read(folder, stem, elements, Content::Flags, self.max_rows())?
        {
            require!(
                read.rows() >= rows,
                "{}",
                read.wrong_length(format!("the chronic has {rows}"))
            );
            for (at, _) in read.values.iter().enumerate().filter(|(_, flag)| flag.abs() >= 1e-7) {
                outages.add(at % read.width, at / read.width..at / read.width + 1);
            }
        }
        Ok(outages)
    }

    /// The time one interval before row 0, and the interval in minutes.
    fn clock(&self, folder: &Path) -> Result<(NaiveDateTime, u32)> {
        let interval =
            info(&folder.join("time_interval.info"), "a duration such as 00:05", |text| {
                let time = ["%H:%M", "%H:%M:%S"]
                    .iter()
                    .find_map(|form| NaiveTime::parse_from_str(text, form).ok());
                let minutes = time
                    .filter(|time| time.second() == 0)
                    .map(|time| 60 * time.hour() + time.minute());
                minutes
                    .or(text.parse().ok().filter(|&minutes| minutes < 60))
                    .filter(|&minutes| minutes > 0)
            })?;
        let start =
            info(&folder.join("start_datetime.info"), "a time such as 2019-01-05 23:55", |text| {
                let forms = ["%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S"];
                let time =
                    forms.iter().find_map(|form| NaiveDateTime::parse_from_str(text, form).ok());
                time.or(text.parse::<NaiveDate>().ok().map(Into::into))
                    .filter(|t| (1..10_000).contains(&t.year()))
            })?;
        let default = NaiveDate::from_ymd_opt(2019, 1, 1).expect("a real date").into();
        let interval = interval.unwrap_or(5);
        require!(
            self.feed.horizons.first().is_none_or(|&minutes| minutes == f64::from(interval)),
            "{}: its steps last {interval} minutes, so `h_forecast` must start with that",
            folder.display()
        );
        Ok((start.unwrap_or(default), interval))
    }
}

impl Source for ChronicFolders {
    fn names(&self) -> &[String] {
        &self.names
    }

    fn rows(&self, grid: &Grid, id: usize) -> Result<usize> {
        Ok(self.first(grid, &self.root.join(&self.names[id]))?.1.rows())
    }

    fn load(&self, grid: &Grid, id: usize) -> Result<Chronic> {
        let folder = &self.root.join(&self.names[id]);
        let initial_state = folder.join("init_state.json");
        let initial_state = match self.reads_initial_state && initial_state.exists() {
            true => actions::read_initial_state(&initial_state, grid, &self.feed.renames)?,
            false => Orders::default(),
        };
        let (rows, actual) = self.actual(grid, folder)?;
        let [p, q, gen_p, gen_v] = std::array::from_fn(|at| self.forecast(grid, folder, at, rows));
        let (start, interval_minutes) = self.clock(folder)?;
        let meta = folder.join("maintenance_meta.json");
        Ok(Chronic {
            rows,
            start,
            interval_minutes,
            actual,
            forecast: [p?, q?, gen_p?, gen_v?],
            maintenance: self.outages(grid, folder, "maintenance", rows)?,
            hazards: self.outages(grid, folder, "hazards", rows)?,
            random_maintenance: self
                .draws_maintenance
                .then(|| maintenance::read(&meta, grid))
                .transpose()?,
            initial_state,
        })
    }

    fn files(&self, id: usize) -> Files {
        let entries = self.root.join(&self.names[id]).read_dir().into_iter().flatten().flatten();
        let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
        paths.sort();
        let mut files = Files::default();
        for path in paths {
            let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
            let stem = name.split_once('.').filter(|parts| ENDINGS.contains(&parts.1)).unzip().0;
            let is_series =
                |is_forecast| (0..STEMS.len()).any(|at| stem == Some(&self.stem(at, is_forecast)));
            let is_identifying =
                is_series(false) || stem.is_some_and(|stem| OUTAGE_STEMS.contains(&stem));
            if is_identifying {
                files.identifying.push(path.clone());
            }
            if is_identifying || is_series(true) || SMALL_FILES.contains(&name) {
                files.all.push(path);
            }
        }
        files
    }
}

fn read(
    folder: &Path,
    stem: &str,
    elements: Elements,
    content: Content,
    rows: usize,
) -> Result<Option<Read>> {
    let Some(file) = SeriesFile::find(folder, stem)? else { return Ok(None) };
    Ok(Some(Read {
        values: file.values(elements, content, rows)?,
        width: elements.names.len(),
        file,
    }))
}

/// The one value of a small file, if the file is there.
fn info<T>(path: &Path, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
    if !path.exists() {
        return Ok(None);
    }
    let value = parse(Text::read_at_most(path, MAX_SMALL_MIB)?.as_str().trim());
    value.map(Some).ok_or_else(|| Error::reading(path, format!("it must hold {expected}")))
}

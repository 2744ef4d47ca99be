//! Which columns say when a price holds, and what they mean.

use chrono::NaiveDate;
use chrono_tz::{America, Europe, Tz};
use rlgrid_core::Result;
use rlgrid_tables::{Column, Heading, Row, Table};

use super::columns::{self, has_word, is_date};
use super::instants::{DAY, Frame, Quote};
use super::periods::Period;
use crate::HOUR;

const HOUR_WORDS: &str = "hour hours hr he stunde ora hora heure uur";
const PERIOD_WORDS: &str = "period periodo periode interval";
/// Times that say when a row was written.
const RECORD_WORDS: &str = "created creation updated update published publish changed issued";

enum Day {
    Written(Column),
    /// The year, the month and the day.
    Parts([Column; 3]),
}

enum TimeOfDay {
    /// In the date's own cell. With a second column in UTC, the two give the offset.
    InDate {
        utc: Option<Column>,
    },
    Clock(Column),
    /// A number of the hour or period, and perhaps of the minute or of the interval within it.
    Numbered {
        period: Column,
        minute: Option<Column>,
        interval: Option<Column>,
    },
    /// Only the order of a day's rows tells.
    Unstated,
}

pub(super) struct Stamps {
    day: Day,
    time_of_day: TimeOfDay,
    pub frame: Frame,
    /// Whether the name says that the times mark the end of each interval.
    pub ends: bool,
}

fn is_end(heading: &Heading) -> bool {
    let name = heading.name().to_lowercase();
    let joined = ["ending", "endtime", "enddate", "intervalend", "periodend"];
    !has_word(heading, "start from von begin beginning")
        && (has_word(heading, "end ende bis to until he")
            || joined.iter().any(|word| name.contains(word)))
}

/// The clock that a name such as `MTU (CET/CEST)` or `Date (UTC+1)` gives.
fn frame_of(heading: &Heading) -> Frame {
    const ZONES: [(&str, Tz); 4] = [
        ("cet cest mez mesz", Europe::Berlin),
        ("eet eest", Europe::Helsinki),
        ("wet", Europe::Lisbon),
        ("ept", America::New_York),
    ];
    let name = heading.name().to_uppercase();
    if let Some((_, after)) = name.split_once("UTC").or(name.split_once("GMT")) {
        // An offset in a name may be that of the winter alone, so the rows decide.
        let has_offset = after.trim_start().starts_with(['+', '-']);
        return if has_offset { Frame::Unknown } else { Frame::Fixed(0) };
    }
    let zone = ZONES.iter().find(|(words, _)| has_word(heading, words));
    zone.map_or(Frame::Unknown, |(_, zone)| Frame::Zone(*zone))
}

fn numbers(cell: &str) -> impl Iterator<Item = &str> {
    cell.split(|c: char| !c.is_ascii_digit()).filter(|number| !number.is_empty())
}

fn is_clock(cell: &str) -> bool {
    cell.split_once(':').is_some_and(|(hour, _)| hour.len() <= 2)
}

/// The columns that hold dates. They are known by their first rows, since exports name them in
/// many ways.
fn date_columns(table: &Table, price: Column) -> Result<Vec<Column>> {
    let rows = table.rows().take(3).collect::<Result<Vec<_>>>()?;
    let is_dated = |&(column, heading): &(Column, &Heading)| {
        let readable = || rows.iter().any(|row| row.time(column).is_ok());
        let mut cells = rows.iter().map(|row| row.text(column));
        let written = cells.any(|cell| !is_clock(cell) && numbers(cell).count() >= 3);
        column != price
            && !has_word(heading, RECORD_WORDS)
            && match (is_date(heading), written) {
                (true, true) => true,
                (false, true) => {
                    let starts_with_digit =
                        |row: &Row| row.text(column).starts_with(char::is_numeric);
                    rows.iter().all(|row| row.number(column).is_err())
                        && (rows.iter().any(starts_with_digit) || readable())
                }
                (named, false) => {
                    let is_text = rows.iter().all(|row| row.number(column).is_err());
                    (named || is_text || table.columns().count() == 2) && readable()
                }
            }
    };
    Ok(table.columns().filter(is_dated).map(|(column, _)| column).take(8).collect())
}

impl Stamps {
    /// `None` if the rows have no dates.
    pub fn find(table: &mut Table, price: Column) -> Result<Option<Self>> {
        let dates = date_columns(table, price)?;
        let market = columns::market_currency(table.heading(price));
        for &date in &dates {
            if has_word(table.heading(date), "mtu datum") {
                table.expect_day_first(date);
            } else if market == Some("$") {
                table.expect_month_first(date);
            }
        }
        let is_timed = |column| {
            let mut times = table.rows().map_while(|row| row.and_then(|row| row.time(column)).ok());
            times.any(|time| time.clock_seconds() % DAY != 0)
        };
        let in_utc = |heading| frame_of(heading) == Frame::Fixed(0);
        let rank = |column| {
            let heading = table.heading(column);
            ([!is_timed(column), is_end(heading), in_utc(heading), !is_date(heading)], column)
        };
        let mut ranked: Vec<([bool; 4], Column)> = dates.into_iter().map(rank).collect();
        ranked.sort_by_key(|(rank, _)| *rank);
        let day = match ranked.first() {
            Some(&([false, ends, is_utc, _], date)) => {
                let twin = ranked.iter().find(|(rank, _)| rank[..3] == [false, ends, true]);
                let utc = twin.map(|(_, column)| *column).filter(|_| !is_utc);
                let heading = table.heading(date);
                // AEMO stamps the end of an interval, in Brisbane's time all year.
                let is_aemo =
                    heading.is("SETTLEMENTDATE|INTERVAL_DATETIME") && market == Some("AUD");
                let frame = if is_aemo { Frame::Fixed(10 * HOUR) } else { frame_of(heading) };
                let (day, time_of_day) = (Day::Written(date), TimeOfDay::InDate { utc });
                return Ok(Some(Self { day, time_of_day, frame, ends: ends || is_aemo }));
            }
            Some(&(_, date)) => Day::Written(date),
            None => match ["year|jahr", "month|monat", "day|tag"].map(|names| table.find(names)) {
                [Ok(Some(year)), Ok(Some(month)), Ok(Some(day))] => Day::Parts([year, month, day]),
                _ => return require_no_times(table, price).map(|()| None),
            },
        };
        Ok(Some(Self::with_time_of_day(day, table, price)))
    }

    fn with_time_of_day(day: Day, table: &Table, price: Column) -> Self {
        let first = table.rows().flatten().next();
        let holding = |words: &str, test: fn(&str) -> bool| {
            let fits = |&(column, heading): &(Column, &Heading)| {
                (words.is_empty() || has_word(heading, words))
                    && column != price
                    && first.as_ref().is_some_and(|row| test(row.text(column)))
            };
            table.columns().filter(fits).min_by_key(|(_, h)| is_end(h)).map(|(column, _)| column)
        };
        let numbered = |words| holding(words, |cell| Period::read(cell).is_some());
        let hour = numbered(HOUR_WORDS);
        let (time_of_day, named) = match (holding("", is_clock), hour.or(numbered(PERIOD_WORDS))) {
            (Some(clock), _) => (TimeOfDay::Clock(clock), Some(clock)),
            (None, Some(period)) => {
                let within = |words| numbered(words).filter(|&c| hour.is_some() && c != period);
                let (minute, interval) = (within("minute min"), within("interval quarter"));
                (TimeOfDay::Numbered { period, minute, interval }, Some(period))
            }
            (None, None) => (TimeOfDay::Unstated, None),
        };
        let date = if let Day::Written(date) = day { Some(date) } else { None };
        let mut frames =
            named.into_iter().chain(date).map(|column| frame_of(table.heading(column)));
        let frame = frames.find(|frame| *frame != Frame::Unknown).unwrap_or(Frame::Unknown);
        let ends = named.is_some_and(|column| is_end(table.heading(column)));
        Self { day, time_of_day, frame, ends }
    }

    pub fn has_time_of_day(&self) -> bool {
        !matches!(self.time_of_day, TimeOfDay::Unstated)
    }

    /// A row's quote. If the row numbers its period, the quote has only its day.
    pub fn read(&mut self, row: &Row, price: Option<f64>) -> Result<(Quote, Option<Period>)> {
        let quote = |clock, offset| Quote::new(row.line(), clock, offset, price);
        let midnight = || self.day.midnight(row);
        let (time, cell) = match (&self.day, &self.time_of_day) {
            (_, &TimeOfDay::Numbered { period, minute, interval }) => {
                let unread = || row.cell_error(period, "is not the number of an hour or period");
                let mut period = Period::read(row.text(period)).ok_or_else(unread)?;
                let within = |column: Option<Column>| match column {
                    Some(column) => Some(row.count(column)?)
                        .filter(|&count| count < 60)
                        .ok_or_else(|| row.cell_error(column, "is not within an hour")),
                    None => Ok(0),
                };
                (period.minute, period.interval) = (within(minute)? as u8, within(interval)? as u8);
                return Ok((quote(midnight()?, None), Some(period)));
            }
            (&Day::Written(date), &TimeOfDay::Clock(clock)) => {
                (row.date_and_time(date, clock)?, row.text(clock))
            }
            (&Day::Written(date), TimeOfDay::InDate { .. }) => (row.time(date)?, row.text(date)),
            (Day::Parts(_), &TimeOfDay::Clock(clock)) => {
                let parse = chrono::NaiveTime::parse_and_remainder(row.text(clock), "%H:%M");
                let time = parse.ok().filter(|(_, rest)| !rest.contains(char::is_alphabetic));
                let (time, _) =
                    time.ok_or_else(|| row.cell_error(clock, "is not a time of day"))?;
                let seconds = (time - chrono::NaiveTime::MIN).num_seconds();
                return Ok((quote(midnight()? + seconds, None), None));
            }
            _ => return Ok((quote(midnight()?, None), None)),
        };
        // No interval starts at 24:00, and of `A - B` the start has been read.
        let is_range = cell.contains(" - ") || (is_clock(cell) && cell.contains(['-', '–']));
        let at_24 = cell.starts_with("24:00") || cell.contains(" 24:00") || cell.contains("T24:00");
        self.ends = (self.ends || at_24) && !is_range;
        let offset = match self.time_of_day {
            TimeOfDay::InDate { utc: Some(utc) } if time.offset_seconds().is_none() => {
                let offset = time.clock_seconds() - row.time(utc)?.clock_seconds();
                Some(offset).filter(|offset| offset.abs() <= 14 * HOUR)
            }
            _ => time.offset_seconds(),
        };
        Ok((quote(time.clock_seconds(), offset), None))
    }
}

impl Day {
    fn midnight(&self, row: &Row) -> Result<i64> {
        let parts = match *self {
            Self::Written(date) => return Ok(row.time(date)?.clock_seconds()),
            Self::Parts(parts) => parts,
        };
        let [year, month, day] = parts.map(|part| row.count(part).map(|n| n.min(10_000) as u32));
        let year = Some(year? as i32).filter(|year| (1000..10_000).contains(year));
        let (month, day) = (month?, day?);
        let date = year.and_then(|year| NaiveDate::from_ymd_opt(year, month, day));
        let date = date.ok_or_else(|| row.error("the year, month and day are not a date"))?;
        Ok((date - NaiveDate::default()).num_seconds())
    }
}

/// Rows with no dates are taken for hours from a midnight on, so nothing in them may say otherwise.
fn require_no_times(table: &Table, price: Column) -> Result<()> {
    let advice = "so the rows need whole dates, such as `2024-03-31 14:00`";
    let mut counters = Vec::new();
    for (nth, row) in (0_u32..).zip(table.rows().flatten()) {
        if nth == 0 {
            for (column, heading) in table.columns().filter(|(column, _)| *column != price) {
                let cell = row.text(column);
                let counts = has_word(heading, HOUR_WORDS) || heading.is("time|period|minute");
                if is_clock(cell)
                    || heading.is("year|month|jahr|monat")
                    || (is_date(heading)
                        && row.number(column).is_err()
                        && numbers(cell).count() > 1)
                {
                    return Err(row.cell_error(column, format!("is a part of a date, {advice}")));
                } else if let Some(start) = row.count(column).ok().filter(|_| counts) {
                    counters.push((column, start.min(1)));
                }
            }
        }
        for &(column, start) in &counters {
            if !row.count(column).is_ok_and(|count| count % 24 == (start + u64::from(nth)) % 24) {
                let cause = format!("does not count the hours from midnight on, {advice}");
                return Err(row.cell_error(column, cause));
            }
        }
    }
    Ok(())
}

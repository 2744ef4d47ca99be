//! Dates and times in the spellings of many countries and programs.

use std::borrow::Cow;
use std::fmt;

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime, Timelike};

const DAY: i64 = 86_400;

/// What a clock showed, and its offset from UTC if the file gave one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Time {
    clock: i64,
    offset: Option<i64>,
}

impl Time {
    /// The time that a clock shows this many seconds after it showed 1970-01-01 00:00.
    pub fn from_clock_seconds(seconds: i64) -> Self {
        Self { clock: seconds, offset: None }
    }

    /// The reverse of [`Time::from_clock_seconds`].
    pub fn clock_seconds(self) -> i64 {
        self.clock
    }

    /// The seconds by which the clock is ahead of UTC, if that is known.
    pub fn offset_seconds(self) -> Option<i64> {
        self.offset
    }

    /// The month, from 1 to 12.
    pub fn month(self) -> u32 {
        self.civil().month()
    }

    /// The day of the month, from 1.
    pub fn day(self) -> u32 {
        self.civil().day()
    }

    /// The hours since Monday 00:00.
    pub fn hour_of_week(self) -> u32 {
        let civil = self.civil();
        24 * civil.weekday().num_days_from_monday() + civil.hour()
    }

    fn civil(self) -> NaiveDateTime {
        DateTime::from_timestamp(self.clock, 0).unwrap_or_default().naive_utc()
    }

    /// This date at another time of day.
    pub(crate) fn at(self, time_of_day: Self) -> Self {
        let clock = self.clock - self.clock.rem_euclid(DAY) + time_of_day.clock;
        Self { clock, offset: time_of_day.offset }
    }
}

/// Prints the clock to the minute, as `2024-03-31 02:00`.
impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let civil = self.civil();
        write!(f, "{} {:02}:{:02}", civil.date(), civil.hour(), civil.minute())
    }
}

/// Which comes first in a date such as `01/02/2024`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    DayFirst,
    MonthFirst,
}

/// Reads a cell. `order` is asked only if the cell does not show it.
pub(crate) fn read(
    cell: &str,
    order: impl FnOnce() -> Option<Order>,
) -> Result<Time, &'static str> {
    const NOT_A_TIME: &str = "is not a date";
    if let Some(time) = counted(cell) {
        return Ok(time);
    }
    if cell.parse::<u64>().is_ok_and(|count| (1_990_000_000..10_000_000_000).contains(&count)) {
        return Err("is not a date that can be read: it may be YYYYMMDDHH, or seconds since 1970 \
                    that pass 2032; write times as YYYY-MM-DD HH:MM");
    }
    let (date, time_of_day) = written(cell).ok_or(NOT_A_TIME)?;
    let day = match date {
        Date::Plain(day) => Some(day),
        Date::Either([day_first, month_first]) if day_first == month_first => day_first,
        Date::Either(readings) => {
            let unsettled = "may have the day or the month first; write dates as YYYY-MM-DD";
            readings[order().ok_or(unsettled)? as usize]
        }
    };
    Ok(Time::from_clock_seconds(day.ok_or(NOT_A_TIME)? * DAY).at(time_of_day))
}

/// The order that a column's cells prove: the only one in which all are dates, or else the only
/// one in which each date is next to the one before.
pub(crate) fn order_shown(cells: impl Iterator<Item = String>) -> Option<Order> {
    let (mut valid, mut adjacent, mut last) = ([true; 2], [true; 2], [None::<i64>; 2]);
    for cell in cells {
        let Some((Date::Either(readings), _)) = written(&cell) else { continue };
        for at in (0..2).filter(|_| readings != [None; 2]) {
            valid[at] &= readings[at].is_some();
            adjacent[at] &= readings[at].zip(last[at]).is_none_or(|(a, b)| (a - b).abs() <= 1);
            last[at] = readings[at];
        }
    }
    match if valid == [true; 2] { adjacent } else { valid } {
        [true, false] => Some(Order::DayFirst),
        [false, true] => Some(Order::MonthFirst),
        _ => None,
    }
}

/// Seconds or milliseconds since 1970 in UTC, or a spreadsheet's days since 1900. The three ranges
/// are apart from each other and from dates such as 20240131 and 2024013100.
fn counted(cell: &str) -> Option<Time> {
    let numeric = cell.bytes().all(|byte| byte.is_ascii_digit() || b".,eE+".contains(&byte));
    let count: f64 = Some(cell).filter(|_| numeric)?.replace(',', ".").parse().ok()?;
    match count {
        3e4..7e4 => {
            Some(Time::from_clock_seconds(((count - 25_569.0) * 1440.0).round() as i64 * 60))
        }
        5e8..1.99e9 => Some(Time { clock: count as i64, offset: Some(0) }),
        5e11..1.99e12 => Some(Time { clock: (count / 1e3) as i64, offset: Some(0) }),
        _ => None,
    }
}

/// Days since 1970.
enum Date {
    Plain(i64),
    /// By [`Order`].
    Either([Option<i64>; 2]),
}

/// Spellings that show the order of day and month. `%B` takes a month's short name too.
const PLAIN_DATES: [&str; 17] = [
    "%Y-%m-%d",
    "%d.%m.%Y",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d.%m.%y",
    "%d. %m. %Y",
    "%B %d, %Y",
    "%B %d %Y",
    "%B-%d-%Y",
    "%d %B %Y",
    "%d %B %y",
    "%d. %B %Y",
    "%d-%B-%Y",
    "%d-%B-%y",
    "%d/%B/%Y",
    "%Y-%B-%d",
    "%Y %B %d",
];
/// By [`Order`].
const AMBIGUOUS_DATES: [[&str; 4]; 2] = [
    ["%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y", "%d-%m-%y"],
    ["%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y", "%m-%d-%y"],
];

fn written(cell: &str) -> Option<(Date, Time)> {
    let cell = in_english(start_of_period(cell));
    let first_of = |formats: &[&str]| {
        formats.iter().find_map(|format| {
            let (date, rest) = NaiveDate::parse_and_remainder(&cell, format).ok()?;
            let whole = date.year() >= 1000 && !rest.starts_with(|c: char| c.is_ascii_digit());
            whole.then(|| ((date - NaiveDate::default()).num_days(), rest))
        })
    };
    let is_compact = cell.bytes().take_while(u8::is_ascii_digit).count() == 8;
    let (date, rest) = match first_of(if is_compact { &["%Y%m%d"] } else { &PLAIN_DATES }) {
        Some((day, rest)) => (Date::Plain(day), rest),
        None => {
            let readings = AMBIGUOUS_DATES.map(|formats| first_of(&formats));
            let (_, rest) = readings[0].or(readings[1])?;
            (Date::Either(readings.map(|reading| Some(reading?.0))), rest)
        }
    };
    let time_of_day = match rest.trim_start_matches(['T', 't', ',']).trim() {
        "" => Time::from_clock_seconds(0),
        rest => read_clock(rest)?,
    };
    Some((date, time_of_day))
}

fn start_of_period(cell: &str) -> &str {
    cell.split_once(" - ").map_or(cell, |(start, _)| start)
}

/// Respells a month that `chrono` does not know by this name.
fn in_english(cell: &str) -> Cow<'_, str> {
    const MONTHS: [(&str, &[&str]); 9] = [
        ("Jan", &["januar"]),
        ("Feb", &["februar"]),
        ("Mar", &["märz", "mär", "mrz"]),
        ("May", &["mai"]),
        ("Jun", &["juni"]),
        ("Jul", &["juli"]),
        ("Sep", &["sept"]),
        ("Oct", &["oktober", "okt"]),
        ("Dec", &["dezember", "dez"]),
    ];
    let Some(word) = cell.split(|c: char| !c.is_alphabetic()).find(|word| word.len() >= 3) else {
        return cell.into();
    };
    let lower = word.to_lowercase();
    let month = MONTHS.iter().find(|(_, names)| names.contains(&&*lower));
    month.map_or(cell.into(), |(english, _)| cell.replacen(word, english, 1).into())
}

/// A time of day such as `14:00`, `2:00:00 PM` or `14:00+01:00`, on the first day of 1970.
pub(crate) fn read_clock(cell: &str) -> Option<Time> {
    const CLOCKS: [&str; 4] = ["%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"];
    let cell = start_of_period(cell);
    let formats = &CLOCKS[if cell.contains(['M', 'm']) { 0 } else { 2 }..];
    let (clock, zone) = match cell.strip_prefix("24:00") {
        Some(rest) => (DAY, rest.trim_start_matches(":00")),
        None => {
            let parse = |format: &&str| NaiveTime::parse_and_remainder(cell, format).ok();
            let (time, rest) = formats.iter().find_map(parse)?;
            (time.num_seconds_from_midnight().into(), rest)
        }
    };
    let zone = zone.trim_matches([' ', '(', ')']);
    let offset = if zone.is_empty() { None } else { Some(offset_named(zone)?) };
    Some(Time { clock, offset })
}

fn offset_named(zone: &str) -> Option<i64> {
    let offset = match zone {
        "Z" | "z" | "UTC" | "GMT" | "WET" => return Some(0),
        "CET" | "MEZ" | "WEST" | "BST" => return Some(3600),
        "CEST" | "MESZ" | "EET" => return Some(7200),
        "EEST" => return Some(10_800),
        "JST" => "+9",
        "AEST" => "+10",
        "AEDT" => "+11",
        "EDT" => "-4",
        "EST" => "-5",
        "PDT" => "-7",
        "PST" => "-8",
        _ => zone.trim_start_matches("UTC").trim_start_matches("GMT"),
    };
    let digits = offset.strip_prefix(['+', '-'])?.replace(':', "");
    let number = i64::from(digits.parse::<u16>().ok()?);
    let (hours, minutes) =
        if digits.len() > 2 { (number / 100, number % 100) } else { (number, 0) };
    let sign = if offset.starts_with('-') { -1 } else { 1 };
    (hours <= 14 && minutes < 60).then_some(sign * (3600 * hours + 60 * minutes))
}

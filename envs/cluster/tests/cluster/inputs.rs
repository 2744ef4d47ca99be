//! Price exports and job logs as their sources write them.

use serde_json::json;

use crate::support::{Setup, assert_near, metric, play, remarks, signal};

const HOURS: usize = 72;

fn price(hour: usize) -> f64 {
    (hour * 37 % 101) as f64 * 12.5 - 20.0
}

/// The billed prices, from the file's second hour on.
fn billed(file: impl AsRef<[u8]>, hours: usize) -> Vec<f64> {
    let setup = Setup::new(json!({ "price_start": 0, "episode_hours": hours }));
    let mut prices = Vec::new();
    play(&mut setup.file("prices", file).start(), "sized", |task| {
        prices.push(signal(task, "price"))
    });
    prices
}

/// A header, and a row for each day of the month, hour and price.
fn export(header: &str, row: impl Fn(usize, usize, f64) -> String) -> String {
    (0..HOURS).fold(format!("{header}\n"), |text, at| {
        text + &row(13 + at / 24, at % 24, price(at)) + "\n"
    })
}

fn plain() -> String {
    export("Date,Price", |d, h, p| format!("2024-01-{d}T{h:02}:00+01:00,{p}"))
}

#[test]
fn every_export_gives_the_same_prices() {
    let german = |p: f64| format!("{p:.2}").replace('.', ",");
    let quarters = |d, h, p: f64| {
        let rows = [("00", 3.0), ("15", -1.0), ("30", -4.0), ("45", 2.0)].map(|(minute, step)| {
            let time = format!(
                "\"{d}/01/2024 {h:02}:{minute}:00 - {d}/01/2024 {h:02}:{minute}:59\",\"BZN|DE-LU\""
            );
            format!("{time},\"Sequence 1\",\"{}\"\n{time},\"Sequence 2\",\"7\"", p + step)
        });
        rows.join("\n")
    };
    let seconds: Vec<_> = (0..HOURS).map(|hour| 1_705_100_400 + 3600 * hour).collect();
    let prices: Vec<_> = (0..HOURS).map(price).collect();
    for file in [
        plain(),
        export("\"MTU (CET/CEST)\",\"Day-ahead Price [EUR/MWh]\",\"Currency\"", |d, h, p| {
            format!("\"{d}.01.2024 {h:02}:00 - {d}.01.2024 {h:02}:59\",\"{p}\",\"EUR\"")
        }),
        export("\"MTU (UTC)\",\"Area\",\"Sequence\",\"Day-ahead Price (EUR/MWh)\"", quarters),
        export(
            "\u{feff}Datum von;Datum bis;Deutschland/Luxemburg [€/MWh] Originalauflösungen",
            |d, h, p| format!("{d}.01.2024 {h:02}:00;{d}.01.2024 {h:02}:59;{}\r", german(p)),
        ),
        export("Datum;Anfang;Ende;Deutschland/Luxemburg [€/MWh]", |d, h, p| {
            format!("{d}.01.2024;{h:02}:00;{h:02}:59;{}", german(p))
        }),
        export("Start date;End date;Germany/Luxembourg [€/MWh]", |d, h, p| {
            let time = format!("Jan {d}, 2024 {}:00 {}", (h + 11) % 12 + 1, ["AM", "PM"][h / 12]);
            format!("{time};{time};{p}")
        }),
        export(
            "Datum (MEZ),Last,Day Ahead Auktion (DE-LU)\n,Leistung (MW),\"Preis (EUR/MWh)\"",
            |d, h, p| format!("2024-01-{d}T{h:02}:00+01:00,50000,{p}"),
        ),
        json!({ "unix_seconds": seconds, "price": prices }).to_string(),
    ] {
        assert_eq!(billed(&file, HOURS - 1), prices[1..], "{file:.200}");
    }
}

#[test]
fn a_day_on_which_the_clock_changes_has_23_or_25_hours() {
    let spring = ("03", 30, [0, 1].into_iter().chain(3..24).collect::<Vec<_>>());
    let autumn = ("10", 26, [0, 1, 2].into_iter().chain(2..24).collect());
    for (month, eve, hours) in [spring, autumn] {
        let times =
            (0..24).map(|hour| (eve, hour)).chain(hours.iter().map(|&hour| (eve + 1, hour)));
        let rows = times
            .enumerate()
            .map(|(at, (d, h))| format!("{d}.{month}.2024 {h:02}:00;{}\n", price(at)));
        let file = format!("Datum;Preis\n{}", rows.collect::<String>());
        let expected: Vec<_> = (1..24 + hours.len()).map(price).collect();
        assert_eq!(billed(file, expected.len()), expected);
    }
}

#[test]
fn a_gap_is_refused_with_its_line_unless_it_may_be_filled() {
    let row = format!("2024-01-13T05:00+01:00,{}\n", price(5));
    for damaged in ["", "2024-01-13T05:00+01:00,\n", "2024-01-13T05:00+01:00,n/e\n"] {
        let setup = Setup::new(json!({})).file("prices", plain().replace(&row, damaged));
        let refusal = setup.refusal();
        assert!(refusal.contains("7") && refusal.contains("fill_gaps"), "{refusal}");
        let said = remarks(&setup.set(json!({ "fill_gaps": true })).start());
        assert!(said.contains("interpolated 1 missing"), "{said}");
    }
}

/// Jobs, core-hours, and the notes on them.
fn submitted(file: &str) -> (f64, f64, String) {
    let setup = Setup::new(json!({ "price_start": 0, "episode_hours": 3 })).file("jobs", file);
    let (mut task, mut started) = (setup.start(), 0.0);
    let record = play(&mut task, "always-on", |task| started = signal(task, "used_cores"));
    (metric(&task, &record, "jobs_submitted"), started, remarks(&task))
}

#[test]
fn every_form_of_a_log_gives_the_same_jobs() {
    let piped = "\
JobID|User|Submit|Start|End|Timelimit|Elapsed|NCPUS|NNodes|State
1|ann|2025-04-01T10:05:00|2025-04-01T10:06:00|2025-04-02T12:06:00|UNLIMITED|1-02:00:00|1K|16|COMPLETED
1.batch||2025-04-01T10:06:00|2025-04-01T10:06:00|2025-04-02T12:06:00||1-02:00:00|64|1|COMPLETED
2_[1-84]|bob|2025-04-01T10:30:00|None|2025-04-01T10:31:00|Partition_Limit|00:00:00|0|1|CANCELLED by 7
3_4|bob|2025-04-01T11:59:59|2025-04-01T12:00:00|Unknown|Partition_Limit|05:00:00|8|1|RUNNING
";
    let (jobs, cores, said) = submitted(piped);
    assert_eq!((jobs, cores), (2.0, 1032.0));
    assert!(said.contains("1 job steps") && said.contains("1 that never started"), "{said}");

    let widths = [9, 5, 19, 19, 19, 15, 10, 6, 6, 14];
    let padded = |line: &str| {
        let cells = line.split('|').zip(widths).map(|(cell, width)| format!("{cell:>width$} "));
        cells.collect::<String>() + "\n"
    };
    let mut fixed: Vec<_> = piped.lines().map(padded).collect();
    fixed.insert(1, padded(&widths.map(|width| "-".repeat(width)).join("|")));
    let swf = "; Version: 2.2\n\
        1 300 60 93600 1024 -1 -1 1024 -1 -1 1 1 1 1 1 1 -1 -1\n\
        2 1800 -1 -1 -1 -1 -1 4 -1 -1 5 2 1 1 1 1 -1 -1\n\
        3 7199 1 18000 -1 -1 -1 8 -1 -1 1 2 1 1 1 1 -1 -1\n";
    let script = "hour,duration,nodes,cores\n0,26,16,64\n1,5,1,8\n";
    for file in
        [&fixed.concat(), &piped.replace('\n', "|\r\n"), &piped.replace('|', ";"), swf, script]
    {
        let (same_jobs, same_cores, _) = submitted(file);
        assert_eq!(same_jobs, jobs, "{file}");
        // SWF gives no node count, so its cores are rounded up over 11 nodes.
        assert_near(same_cores, cores, if file == swf { 10.0 } else { 0.0 }, file);
    }
}

#[test]
fn a_bad_log_is_refused_with_its_line_and_cause() {
    let header = "JobID|Submit|ElapsedRaw|NCPUS|NNodes\n";
    for (file, words) in [
        (format!("{header}1|yesterday|60|4|1\n"), ["2", "yesterday"]),
        (format!("{header}1|2025-04-01T10:00:00|soon|4|1\n"), ["2", "soon"]),
        (format!("{header}1|2025-04-01T10:00:00|60|123+|1\n"), ["2", "cut short"]),
        (
            format!("{header}1|2025-04-01T10:00:00|60|4|1\n2|2925-04-01T10:00:00|60|4|1\n"),
            ["jobs", "limit"],
        ),
        ("JobID|Submit|NCPUS\n1|2025-04-01T10:00:00|4\n".to_owned(), ["Elapsed", "sacct"]),
        ("hour,duration,nodes,cores\n-1,1,1,1\n".to_owned(), ["2", "hour"]),
    ] {
        let refusal = Setup::new(json!({})).file("jobs", &file).refusal();
        assert!(words.iter().all(|word| refusal.contains(word)), "{file}{refusal}");
    }
}

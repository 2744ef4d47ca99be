//! Price exports as their sources write them.

use serde_json::{Value, json};

use crate::support::{Setup, assert_near, play, remarks, signal};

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

/// The price and the hour of the week of every row.
fn rows(setup: Setup, hours: usize) -> Vec<(f64, f64)> {
    let mut task = setup.set(json!({ "price_start": 0, "episode_hours": hours - 1 })).start();
    let row = |task: &rlgrid_core::Task| (signal(task, "price"), signal(task, "hour_of_week"));
    let mut rows = vec![row(&task)];
    play(&mut task, "sized", |task| rows.push(row(task)));
    rows
}

fn with(settings: Value, file: impl AsRef<[u8]>) -> Setup {
    Setup::new(settings).file("prices", file)
}

/// The rows of one hour in `parts` intervals, each with its end in minutes and a price of this mean.
fn intervals(parts: usize, p: f64, row: impl Fn(usize, f64) -> String) -> String {
    let step = |nth: usize| if nth.is_multiple_of(2) { 2.0 } else { -2.0 };
    let rows: Vec<_> = (1..=parts).map(|nth| row(nth * 60 / parts, p + step(nth))).collect();
    rows.join("\n")
}

/// The day of the month and the clock, so many minutes after an hour.
fn later(d: usize, h: usize, minutes: usize) -> (usize, String) {
    let total = 60 * h + minutes;
    (d + total / 1440, format!("{:02}:{:02}", total / 60 % 24, total % 60))
}

#[test]
fn every_market_layout_gives_each_price_at_its_hour() {
    let zones = |row: &dyn Fn(&str, f64) -> String, p: f64| {
        [row("WEST", p - 7.0), row("N.Y.C.", p), row("CAPITL", p + 3.0)].join("\n")
    };
    let zone = json!({ "price_zone": "n.y.c." });
    let newest_day_first = |file: String| {
        let lines: Vec<&str> = file.lines().collect();
        [&lines[..1], &lines[49..], &lines[25..49], &lines[1..25]].concat().join("\n")
    };
    #[rustfmt::skip]
    let layouts = [
        (json!({}), export("DeliveryDate,HourEnding,SettlementPoint,SettlementPointPrice,DSTFlag",
            |d, h, p| format!("01/{d}/2024,{:02}:00,HB_NORTH,{p},N", h + 1))),
        (json!({}), export("DeliveryDate,DeliveryHour,DeliveryInterval,SettlementPointName,SettlementPointPrice",
            |d, h, p| intervals(4, p, |end, p| format!("01/{d}/2024,{},{},HB_WEST,{p}", h + 1, end / 15)))),
        (json!({}), export("REGION,SETTLEMENTDATE,TOTALDEMAND,RRP,PERIODTYPE", |d, h, p| {
            intervals(12, p, |end, p| { let (d, t) = later(d, h, end); format!("VIC1,2024/01/{d} {t}:00,4800,{p},TRADE") })
        })),
        (json!({}), export("Time Stamp,Name,LBMP ($/MWHr),Marginal Cost Losses ($/MWHr)", |d, h, p| {
            intervals(12, p, |end, p| { let (d, t) = later(d, h, end); format!("01/{d}/2024 {t}:00,WEST,{p},1") })
        })),
        (json!({}), export("Interval Ending,Price", |d, h, p| { let (d, t) = later(d, h, 60); format!("2024-01-{d} {t},{p}") })),
        (json!({}), export("Date,End time,Price", |d, h, p| format!("2024-01-{d},{:02}:00,{p}", (h + 1) % 24))),
        (json!({}), export("\\\\Yearly HOEP Report,,,\nDate,Hour,HOEP,Hour 1 Predispatch",
            |d, h, p| format!("2024-01-{d},{},{p},88", h + 1))),
        (json!({}), newest_day_first(export("Date,Hour,Price", |d, h, p| format!("2024-01-{d} 00:00:00,{h},{p}")))),
        (json!({}), export("Year,Month,Day,Hour,Price", |d, h, p| format!("2024,1,{d},{h},{p}"))),
        (json!({}), export("Data,Ora,Price", |d, h, p| format!("2024-01-{d},{},{p}", h + 1))),
        (json!({}), export("Date,Time,Price", |d, h, p| format!("2024-01-{d},{h:02}:00-{:02}:00,{p}", h + 1))),
        (json!({}), export("Date,Price", |d, _, p| format!("202401{d},{p}"))),
        (json!({}), export("Settlement Date,Settlement Period,Price",
            |d, h, p| intervals(2, p, |end, p| format!("{d}/01/2024,{},{p}", 2 * h + end / 30)))),
        (json!({}), export("time,price", |d, h, p| intervals(4, p, |end, p| format!("2024-01-{d}T{h:02}:{:02}+05:30,{p}", end - 15)))),
        (json!({ "price_zone": "DK1" }), export("Elspot Prices in EUR/MWh;;;\n;Hours;SYS;DK1",
            |d, h, p| format!("{d}-01-2024;{h:02}\u{a0}-\u{a0}{:02};1;{p:.2}", (h + 1) % 24).replace('.', ","))),
        (zone.clone(), export("Time Stamp,Name,PTID,LBMP ($/MWHr),Marginal Cost Congestion ($/MWHr)",
            |d, h, p| zones(&|zone, p| format!("01/{d}/2024 {h:02}:00,{zone},61757,{p},0"), p))),
        (zone, export("datetime_beginning_utc,datetime_beginning_ept,pnode_name,zone,system_energy_price_da,total_lmp_da",
            |d, h, p| { let (ud, ut) = later(d, h, 300); zones(&|zone, p| format!("1/{ud}/2024 {ut},1/{d}/2024 {h}:00,{zone},,1,{p}"), p) })),
    ];
    // 13 January 2024 was a Saturday.
    let expected: Vec<_> = (0..HOURS).map(|at| (price(at), ((120 + at) % 168) as f64)).collect();
    for (settings, file) in layouts {
        assert_eq!(rows(with(settings, &file), HOURS), expected, "{file:.200}");
    }
}

#[test]
fn each_market_has_its_own_changes_of_the_clock() {
    let but = |hours: std::ops::Range<usize>, gone| hours.filter(|&hour| hour != gone).collect();
    let twice = |hours: std::ops::Range<usize>, again| {
        hours.flat_map(|hour| vec![hour; 1 + usize::from(hour == again)]).collect()
    };
    let days: [(&str, &str, &str, Vec<usize>); 9] = [
        ("Time", "2024-03-10", ":00", but(0..24, 2)),
        ("Time", "2024-03-31", ":00", but(0..24, 1)),
        ("Time", "2024-10-06", ":00", but(0..24, 2)),
        ("Time", "2024-04-07", ":00", twice(0..24, 2)),
        ("HourEnding", "2024-03-10", ":00", but(1..25, 3)),
        ("HourEnding", "2024-03-10", ":00", but(1..25, 2)),
        ("HourEnding", "2024-11-03", ":00", twice(1..25, 2)),
        ("Hour", "2024-03-31", "", (1..24).collect()),
        ("Hour", "2024-10-27", "", (1..26).collect()),
    ];
    for (name, date, minutes, hours) in days {
        let lines = hours
            .iter()
            .enumerate()
            .map(|(at, h)| format!("{date},{h:02}{minutes},{}\n", price(at)));
        let file = format!("Date,{name},Price\n{}", lines.collect::<String>());
        let got = rows(with(json!({}), &file), hours.len());
        assert!(got.iter().enumerate().all(|(at, row)| row.0 == price(at)), "{file}{got:?}");
        assert_eq!((got[0].1, got[hours.len() - 1].1), (144.0, 167.0), "{file}");
    }
}

#[test]
fn the_unit_and_the_currency_come_from_the_file() {
    for (header, rest, scale, currency) in [
        ("Time,Price", "", 1.0, "€"),
        ("Time,Price GR (EUR/MWh)", "", 1.0, "€"),
        ("Time,CT ($/kWh)", "", 1000.0, "$"),
        ("Time,Price (GBP/MWh)", "", 1.0, "£"),
        ("Time,Price (¢/kWh)", "", 10.0, "$"),
        ("Time,Price (p/kWh)", "", 10.0, "£"),
        ("Time,Prix (c€/kWh)", "", 10.0, "€"),
        ("Time,price_eur_per_kwh", "", 1000.0, "€"),
        ("Time,SpotPriceDKK", "", 1.0, "DKK"),
        ("Time,Price\n,öre/kWh", "", 10.0, "kr"),
        ("Time,Preis,Einheit", ",ct/kWh", 10.0, "€"),
        ("Time,Price,Currency,Unit", ",PLN,MWh", 1.0, "PLN"),
        ("Spot prices in cents per kWh\nTime,Price", "", 10.0, "€"),
        ("Time,Price [\u{fffd}/MWh]", "", 1.0, "¤"),
    ] {
        let file = export(header, |d, h, p| format!("2024-01-{d} {h:02}:00,{p}{rest}"));
        let task = with(json!({ "price_start": 1 }), &file).start();
        assert_near(signal(&task, "price"), scale * price(1), 1e-3, header);
        let cost = task.spec().metrics.iter().find(|metric| metric.name == "cost").unwrap();
        assert_eq!(cost.unit, currency, "{header}");
        assert!(currency == "€" || !serde_json::to_string(task.spec()).unwrap().contains('€'));
    }
    for header in ["Time,Price (\u{fffd}/kWh)", "Time,Price (mills/kWh)", "Time,Price (ct)"] {
        let setup = with(json!({}), export(header, |d, h, p| format!("2024-01-{d} {h:02}:00,{p}")));
        assert!(setup.refusal().contains("env.price_unit"), "{header}");
        let task = setup.set(json!({ "price_unit": "ct/kWh", "price_start": 1 })).start();
        assert_eq!(signal(&task, "price"), 10.0 * price(1));
    }
}

#[test]
fn prices_that_could_be_misread_are_refused() {
    let zoned = |name: &str| {
        export(&format!("Time,{name},Price"), |d, h, p| {
            format!("2024-01-{d} {h:02}:00,NORTH,{p}\n2024-01-{d} {h:02}:00,SOUTH,1")
        })
    };
    for (settings, file, words) in [
        (json!({}), zoned("Area"), &["price_zone", "NORTH, SOUTH"][..]),
        (json!({}), zoned("Where"), &["price_zone", "NORTH, SOUTH"]),
        (json!({ "price_zone": "SOUT" }), zoned("Area"), &["price_zone", "`SOUTH`"]),
        (json!({}), "Hour,Price\n13,5\n14,6\n".to_owned(), &["line 2", "dates"]),
        (json!({}), "Month,Day,Price\n1,13,5\n".to_owned(), &["line 2", "dates"]),
        (
            json!({}),
            export("Date,Price", |d, _, p| format!("2024-01-{},{p}", 30 - d)),
            &["oldest first"],
        ),
        (
            json!({}),
            export("Time,Price,Unit", |d, h, p| {
                format!("2024-01-{d} {h}:00,{p},{}", ["ct/kWh", "EUR/MWh"][d % 2])
            }),
            &["line 26", "unit"],
        ),
    ] {
        let refusal = with(settings, &file).refusal();
        assert!(words.iter().all(|word| refusal.contains(word)), "{file:.80}\n{refusal}");
    }
}

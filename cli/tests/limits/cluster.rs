//! The limits that `docs/cluster.md` states, among them those of every table.

use std::fs::File;
use std::io::{BufWriter, Write};

use crate::MIB;
use crate::common::Sandbox;

const PRICES: &str = "eval --env cluster --policy idle-off --episodes 1 --set env.prices=prices \
    --set env.episode_hours=2 --set env.price_start=0";

/// The start of one of February's five-minute intervals.
fn stamp(interval: usize) -> String {
    let (minute, hour, day) = (interval % 12 * 5, interval / 12 % 24, interval / 288);
    format!("2021-02-{:02} {hour:02}:{minute:02}", day + 1)
}

/// Writes `head` and then `rows`, each padded so that the file has exactly `bytes`.
fn write_padded(sandbox: &Sandbox, name: &str, head: &str, rows: &[String], bytes: u64) {
    let mut file = BufWriter::new(File::create(sandbox.path(name)).unwrap());
    let mut left = bytes as usize - head.len();
    file.write_all(head.as_bytes()).unwrap();
    for (at, row) in rows.iter().enumerate() {
        let width = left / (rows.len() - at);
        writeln!(file, "{row}{}", "x".repeat(width - row.len() - 1)).unwrap();
        left -= width;
    }
    file.flush().unwrap();
}

#[test]
fn the_stated_limits_hold_in_a_gibibyte() {
    let sandbox = Sandbox::with_memory(1024);
    let eval = |settings: &str| {
        let flags: String = settings.split(' ').map(|set| format!(" --set env.{set}")).collect();
        format!("eval --env cluster --policy idle-off --episodes 1{flags}")
    };
    const HOURS: usize = 50 * 8760;
    sandbox.write("prices", "7\n".repeat(HOURS));
    sandbox.write("more-prices", "7\n".repeat(HOURS + 1));
    let job = |hour| format!("hour,duration,nodes,cores\n{hour},1,1,1\n");
    sandbox.write("jobs", job(HOURS - 1));
    sandbox.write("more-jobs", job(HOURS));
    let largest =
        "nodes=100000 cores_per_node=4096 queue_slots=250000 backlog_cap=10000000 episode_hours=2";
    for settings in [largest, "prices=prices jobs=jobs episode_hours=2 price_start=0"] {
        sandbox.ok(&eval(settings));
    }
    for (settings, limit) in [
        ("nodes=100001", "100000"),
        ("cores_per_node=4097", "4096"),
        ("queue_slots=250001", "250000"),
        ("backlog_cap=10000001", "10000000"),
        ("episode_hours=438001", "438000"),
        ("prices=more-prices", "438000"),
        ("jobs=more-jobs", "437999"),
    ] {
        sandbox.refuses(&eval(settings), &[limit]);
    }
}

#[test]
fn a_table_s_header_is_held_to_its_limits() {
    let sandbox = Sandbox::with_memory(1024);
    let table = |title: &str, columns: usize| {
        let names: String = (2..columns).map(|at| format!(",note{at}")).collect();
        let row = |hour: usize| format!("{},7{}\n", stamp(12 * hour), ",x".repeat(columns - 2));
        let rows: String = (0..4).map(row).collect();
        sandbox.write("prices", format!("{title}time,price{names}\n{rows}"));
    };
    table("", 19_999);
    sandbox.ok(PRICES);
    table("", 20_000);
    sandbox.refuses(PRICES, &["prices", "20000 columns"]);
    for (inside, past, limit) in [
        ("A title\n".repeat(200), "A title\n".repeat(201), "200 lines"),
        ("t".repeat(MIB as usize - 20) + "\n", "t".repeat(MIB as usize) + "\n", "MiB"),
    ] {
        table(&inside, 2);
        sandbox.ok(PRICES);
        table(&past, 2);
        sandbox.refuses(PRICES, &["prices", limit]);
    }
}

#[test]
#[ignore = "slow"]
fn at_the_limit_of_a_table_s_size() {
    let sandbox = Sandbox::with_memory(1024);
    let rows: Vec<String> = (0..28 * 288).map(|at| stamp(at) + ",7,").collect();
    write_padded(&sandbox, "prices", "time,price,note\n", &rows, 256 * MIB);
    sandbox.ok(PRICES);
}

#[test]
#[ignore = "slow"]
fn at_the_limit_of_rows_of_prices() {
    let sandbox = Sandbox::with_memory(1024);
    let table = |rows: u64| {
        let row = |at| format!("{},7\n", 946_684_800 + 60 * at);
        let rows: String = (0..rows).map(row).collect();
        sandbox.write("prices", "unix_seconds,price\n".to_owned() + &rows);
    };
    table(5_256_000);
    sandbox.ok(PRICES);
    table(5_256_001);
    sandbox.refuses(PRICES, &["prices", "5256000"]);
}

#[test]
#[ignore = "slow"]
fn at_the_limit_of_a_log_s_size() {
    let sandbox = Sandbox::with_memory(3072);
    let rows: Vec<String> = (0..1 << 20).map(|job| format!("{},1,1,1,", job / 30)).collect();
    write_padded(&sandbox, "jobs", "hour,duration,nodes,cores,name\n", &rows, (2 << 10) * MIB);
    sandbox.ok("eval --env cluster --policy idle-off --episodes 1 --set env.jobs=jobs");
}

#[test]
fn seconds_since_1970_are_refused_with_the_cause_once_they_could_be_a_date() {
    let sandbox = Sandbox::with_memory(1024);
    sandbox.write("prices", "unix_seconds,price\n1989997200,7\n1990000800,8\n1990004400,9\n");
    sandbox.refuses(PRICES, &["line 3", "YYYYMMDDHH", "YYYY-MM-DD"]);
}

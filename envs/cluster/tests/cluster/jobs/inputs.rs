//! Logs, prices and carbon, and the clocks that join them.

use serde_json::json;

use super::{job, metrics, starts, swf};
use crate::support::{Setup, assert_near, hourly_prices, remarks, signal};

/// Each price is the number of its row.
fn numbered(offset: &str) -> String {
    hourly_prices("2024-03-04", 2, offset, |hour| hour as f64)
}

fn whole_log(log: impl AsRef<[u8]>) -> Setup {
    Setup::jobs(json!({ "cores": 4, "whole_log": true })).file("jobs", log)
}

#[test]
fn a_log_starts_in_the_row_of_its_date_or_else_of_its_weekday() {
    // 1709708400 is Wednesday 2024-03-06 07:00 in UTC.
    let week = 7 * 86_400;
    for (start, zone, offset, row) in [
        (1_709_708_400, "; TimeZone: 3600", "+01:00", 56),
        (1_709_708_400 + week, "; TimeZone: 3600", "", 56 + 168),
        (1_709_708_400 - 40 * week, "; TimeZone: 3600\n; TimeZoneString: Europe/Oslo", "", 56),
        (1_709_708_400, "; TimeZoneString: Asia/Tokyo", "", 64),
        (1_709_708_400, "; TimeZone: 3600", "Z", 55),
    ] {
        let log = swf(&format!("; UnixStartTime: {start}\n{zone}"), &[job(0, 60, 60, 1)]);
        let task = whole_log(log).file("prices", numbered(offset)).start();
        assert_eq!(signal(&task, "price"), f64::from(row), "{start} {zone} {offset}");
    }
}

#[test]
fn a_dump_keeps_its_dates_though_its_first_job_is_older_than_the_prices() {
    let mut dump =
        "Submit|ElapsedRaw|NCPUS|Timelimit\n2024-02-29T10:00:00|60|1|01:00:00\n".to_owned();
    dump.extend((10..30).map(|minute| format!("2024-03-05T06:{minute}:00|30|1|05:00\n")));
    let mut task = whole_log(&dump).file("prices", numbered("")).start();
    task.play("easy").unwrap();
    assert_eq!(signal(&task, "price"), 30.0);
    let refusal = whole_log(&dump).file("prices", numbered("Z")).refusal();
    assert!(refusal.contains("env.time_zone"), "{refusal}");
}

#[test]
fn carbon_is_read_in_its_own_unit_and_column() {
    let grams = |header: &str, cells: &str| {
        let rows = (0..24).map(|hour| format!("2024-03-04 {hour:02}:00,{cells}\n"));
        let file = format!("time,{header}\n{}", rows.collect::<String>());
        whole_log(swf("", &[job(0, 60, 60, 1)])).file("carbon", file)
    };
    for (header, cells, expected) in [
        ("price,carbon", "70,250", 250.0),
        ("Carbon intensity gCO₂eq/kWh (direct),Low Carbon Percentage", "250,60", 250.0),
        ("CO2 (kg/kWh)", "0.25", 250.0),
        ("intensity (tCO2/MWh)", "0.25", 250.0),
        ("moer (lbs/MWh)", "1000", 453.592_37),
    ] {
        assert_near(
            signal(&grams(header, cells).start(), "carbon_intensity"),
            expected,
            1e-4,
            header,
        );
    }
    for (header, cells, cause) in [
        ("direct intensity,life cycle intensity", "1,2", "env.carbon_column"),
        ("price", "70", "env.carbon_column"),
        ("CO2 emissions (t)", "900", "g/kWh"),
        ("carbon", "-5", "negative"),
    ] {
        let refusal = grams(header, cells).refusal();
        assert!(refusal.contains(cause), "{header}: {refusal}");
    }
}

#[test]
fn with_carbon_as_the_objective_a_job_waits_for_the_cleanest_hour() {
    let carbon = format!("carbon\n400\n400\n100\n{}", "400\n".repeat(21));
    let setup = whole_log(swf("", &[job(0, 3600, 3600, 4)])).file("carbon", carbon);
    let mut task = setup.set(json!({ "objective": "carbon" })).start();
    starts(&mut task, |task| task.play("price-aware").unwrap().status);
    let [wait, saved] = metrics(&mut task, ["mean_wait_hours", "carbon_savings_vs_easy"]);
    assert_near(wait, 2.0, 0.0, "the wait");
    assert_near(saved, 0.75, 1e-12, "the share saved");
}

#[test]
fn what_is_skipped_guessed_or_rejected_is_told() {
    let rows = swf("; MaxProcs: 4", &[job(0, 901, -1, 1), job(1, 0, 9, 1), job(2, 5, 9, 5)]);
    let partial = "7 3 -1 50 1 -1 -1 1 60 -1 3 -1 -1 -1 -1 -1 -1 -1\n";
    let task = Setup::jobs(json!({ "whole_log": true })).file("jobs", rows + partial).start();
    for words in ["1 partial records", "1 that never started", "missing for 1", "rejected 1"] {
        assert!(remarks(&task).contains(words), "{words}: {}", remarks(&task));
    }
    assert_near(
        task.percept().observation[1].into(),
        3601_f64.ln() / 86_401_f64.ln(),
        1e-6,
        "the request",
    );
}

#[test]
fn settings_that_cannot_work_are_refused_by_name() {
    for (settings, cause) in [
        (json!({ "power_cap_watts": 1280 }), "at least 1290"),
        (json!({ "core_idle_watts": 20 }), "env.core_idle_watts"),
        (json!({ "objective": "carbon" }), "needs `env.carbon`"),
        (json!({ "carbon_zone": "DE" }), "needs `env.carbon`"),
        (json!({ "price_start": 30_000 }), "env.price_start"),
        (json!({ "episode_jobs": 0 }), "env.episode_jobs"),
    ] {
        let refusal = Setup::jobs(settings).refusal();
        assert!(refusal.contains(cause), "{refusal}");
    }
    let refusal = whole_log(swf("", &[job(0, 9, 9, 5)])).refusal();
    assert!(refusal.contains("every job is wider"), "{refusal}");
}

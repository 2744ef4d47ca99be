//! Job logs as their sources write them.

use serde_json::{Value, json};

use crate::support::{Setup, assert_near, hourly_prices, metric, play, remarks, signal};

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

const SACCT: &str = "JobID|User|Submit|Start|End|ElapsedRaw|NCPUS|NNodes\n";

/// A row of a dump, for a job that starts at once at a minute past 08:00.
fn row(id: &str, minute: u32, seconds: u32, cpus: u32, nodes: u32) -> String {
    let time = |s: u32| format!("2025-03-04T{:02}:{:02}:{:02}", 8 + s / 3600, s / 60 % 60, s % 60);
    let (start, end) = (time(60 * minute), time(60 * minute + seconds));
    format!("{id}|ann|{start}|{start}|{end}|{seconds}|{cpus}|{nodes}\n")
}

/// A line of an SWF log.
fn swf(id: u32, submit: i32, run: u32, cpus: u32, status: u32) -> String {
    format!("{id} {submit} 5 {run} {cpus} -1 -1 {cpus} 36000 -1 {status} 1 1 -1 1 -1 -1 -1\n")
}

/// A signal in each of the first hours.
fn first_hours<const N: usize>(settings: Value, file: &str, name: &str) -> [f64; N] {
    let mut task = Setup::new(settings).set(json!({ "price_start": 0 })).file("jobs", file).start();
    [(); N].map(|()| {
        task.play("always-on").unwrap();
        signal(&task, name)
    })
}

fn cores<const N: usize>(file: &str) -> [f64; N] {
    first_hours(json!({}), file, "used_cores")
}

#[test]
fn no_job_loses_a_core() {
    let file = SACCT.to_owned()
        + &row("1", 0, 3000, 19_200, 200)
        + &row("2", 60, 3000, 31, 16)
        + &row("3", 120, 3000, 256, 2);
    assert_eq!(cores(&file), [19_200.0, 32.0, 256.0]);
    assert_eq!(first_hours(json!({}), &file, "used_nodes"), [200.0, 16.0, 2.0]);
    let narrow = json!({ "cores_per_node": 64 });
    assert_eq!(first_hours(narrow, &file, "used_nodes"), [300.0, 16.0, 4.0]);

    let small = Setup::new(json!({ "nodes": 100, "cores_per_node": 96 })).file("jobs", &file);
    assert!(small.refusal().contains("env.skip_oversized"));
    let said = remarks(&small.set(json!({ "skip_oversized": true })).start());
    assert!(said.contains("skipped 1 wider than the machine"), "{said}");
}

#[test]
fn the_header_of_an_swf_log_gives_the_machine() {
    for (header, settings, nodes) in [
        ("; MaxNodes: 144\n; MaxProcs: 1152\n", json!({}), [144.0, 8.0]),
        ("; MaxNodes: 144 (100 44)\n; MaxProcs: 1152\n", json!({ "nodes": 20 }), [20.0, 8.0]),
        ("; MaxProcs: 1152\n", json!({ "cores_per_node": 32 }), [36.0, 2.0]),
        ("; MaxNodes: 256\n; MaxProcs: -1\n", json!({}), [256.0, 64.0]),
    ] {
        let file = header.to_owned() + &swf(1, 0, 3000, 64, 1).replace('\n', " 4 gpu\n");
        let got = ["on_nodes", "used_nodes"]
            .map(|name| first_hours::<1>(settings.clone(), &file, name)[0]);
        assert_eq!(got, nodes, "{header}");
    }
}

#[test]
fn a_preempted_job_counts_once() {
    let parts = swf(1, 0, 3600, 8, 2) + &swf(1, -1, 7200, 8, 3);
    let last = swf(2, 36_000, 60, 1, 1);
    for file in [
        format!("; Preemption: Yes\n{parts}{last}"),
        format!("; Preemption: Double\n{}{parts}{last}", swf(1, 0, 10_800, 8, 1)),
    ] {
        assert_eq!(cores(&file), [8.0, 8.0, 8.0, 0.0], "{file}");
    }
}

#[test]
fn many_short_jobs_share_their_hours() {
    let rows = (0..120).map(|nth| row(&nth.to_string(), nth / 2, 60, 96, 1));
    let file = SACCT.to_owned() + &rows.collect::<String>();
    assert_eq!(cores(&file), [192.0]);
    assert_eq!(first_hours(json!({ "replay": "exact" }), &file, "used_cores"), [120.0 * 96.0]);
}

#[test]
fn a_job_that_ran_for_no_time_is_not_played() {
    let file = SACCT.to_owned() + &row("1", 0, 3000, 32, 1) + &row("2", 10, 0, 768, 8);
    assert_eq!(cores(&file), [32.0]);
}

#[test]
fn a_job_name_may_hold_anything() {
    for name in ["zcat a.gz|sort|uniq", "lr=0.1\nseed=3", "a|\n|b", "\"x", "|"] {
        let named = |row: String| row.replacen('|', &format!("|{name}|"), 1);
        let file = SACCT.replace("JobID", "JobID|JobName")
            + &named(row("1", 0, 3000, 32, 1))
            + &named(row("2", 60, 3000, 8, 1));
        assert_eq!(cores(&file), [32.0, 8.0], "{file}");
        assert_eq!(
            cores(
                &file
                    .replace("1\n2|", "1|\n2|")
                    .replace("NNodes", "NNodes|")
                    .replace("8|1\n", "8|1|\n")
            ),
            [32.0, 8.0]
        );
    }
}

#[test]
fn an_id_that_a_spreadsheet_saved_as_a_decimal_is_a_job() {
    let step = |id| row(id, 0, 3000, 32, 1).replace("ann", "");
    for [first, second] in [["100", "101"], ["100.0", "101.0"], ["1.0E+07", "1.0E+07"]] {
        let rows = [
            row(first, 0, 3000, 32, 1),
            step("100.0"),
            step("100.batch"),
            row(second, 0, 3000, 8, 1),
        ];
        assert_eq!(cores(&(SACCT.to_owned() + &rows.concat())), [40.0], "{first}");
    }
}

#[test]
fn a_dump_with_no_header_must_have_the_documented_fields() {
    let bare = |row: String| row.replace("ann", "ann|main");
    assert_eq!(cores(&bare(row("1", 0, 3000, 192, 2))), [192.0]);
    for swapped in
        [row("1", 0, 3000, 2, 192), row("1", 0, 3000, 192, 2).replace("3000|192", "192|3000")]
    {
        assert!(Setup::new(json!({})).file("jobs", bare(swapped)).refusal().contains("no header"));
    }
}

#[test]
fn a_few_jobs_held_since_long_ago_do_not_stretch_a_dump() {
    let held = row("1", 0, 3000, 8, 1).replacen("2025", "2023", 1);
    let rows = (0..12).map(|hour| row(&format!("2{hour}"), 60 * hour, 3000, 8, 1));
    let task = Setup::new(json!({}))
        .file("jobs", SACCT.to_owned() + &held + &rows.collect::<String>())
        .start();
    assert!(
        remarks(&task).contains("13 jobs with 104 core-hours over 13 hours"),
        "{}",
        remarks(&task)
    );
}

#[test]
fn a_job_meets_the_price_of_its_own_instant() {
    // Monday, 8 July 2024, at 07:10 UTC. The price is the hour on the file's own clock.
    let log =
        |header: &str| format!("; UnixStartTime: 1720422600\n{header}{}", swf(1, 0, 60, 8, 1));
    let stockholm = log("; TimeZone: 3600\n; TimeZoneString: Europe/Stockholm\n");
    let sacct = SACCT.to_owned() + &row("1", 10, 60, 8, 1);
    let setup = |jobs: &str, offset: &str| {
        let prices = hourly_prices("2024-07-08", 1, offset, |hour| (hour % 24) as f64);
        Setup::new(json!({})).file("jobs", jobs).file("prices", prices)
    };
    for (jobs, offset, settings, hour) in [
        (&stockholm, "", json!({}), 9.0),
        (&stockholm, "Z", json!({}), 7.0),
        (&log(""), "+09:00", json!({}), 16.0),
        (&log(""), "", json!({ "time_zone": "America/New_York" }), 3.0),
        (&sacct, "Z", json!({ "time_zone": "Europe/Berlin" }), 6.0),
        (&sacct, "Z", json!({ "jobs_shift_hours": -1 }), 7.0),
    ] {
        let mut task = setup(jobs, offset).set(settings).start();
        let record = play(&mut task, "idle-off", |_| {});
        assert_near(
            metric(&task, &record, "mean_price"),
            hour,
            1e-9,
            format_args!("{jobs}{offset}"),
        );
    }
    for (jobs, offset) in [(&log(""), ""), (&sacct, "Z")] {
        assert!(setup(jobs, offset).refusal().contains("env.time_zone"));
    }
}

//! The limits that `docs/grid.md` states: input at each one works, and input past it is refused.

use crate::common::Sandbox;

const SERVED: &str = r#"model = "Llama-3.1-8B", replicas = 8"#;
const ROLLOUT: &str = "rollout --config study.toml --policy search --steps 1";

/// `settings` gives lines of `[env]` for a size, and may write the files that they name.
fn holds(limit: usize, named: &str, settings: impl Fn(&Sandbox, usize) -> String) {
    let sandbox = Sandbox::with_memory(1024);
    let write = |size| {
        let lines = settings(&sandbox, size);
        sandbox.write("study.toml", format!("[env]\nname = \"grid-ieee13\"\n{lines}\n"));
    };
    write(limit);
    sandbox.ok(ROLLOUT);
    write(limit + 1);
    sandbox.refuses(ROLLOUT, &[named, &limit.to_string()]);
}

fn list(size: usize, item: impl Fn(usize) -> String) -> String {
    format!("[{}]", (0..size).map(item).collect::<Vec<_>>().join(", "))
}

/// Curves for models `m0`, `m1`, ..., at batches 1, 2, ..., and the settings that serve the first.
fn curves(sandbox: &Sandbox, models: usize, rows: usize, levels: usize) -> String {
    let row = |at| format!("m{},1,{},{},0.01,0.1\n", at % models, 1 + at / models, 100 + at % 99);
    let heading = "model,gpus_per_replica,batch,gpu_power_mean_w,itl_mean_s,deadline_s\n";
    sandbox.write("curves.csv", heading.to_owned() + &(0..rows).map(row).collect::<String>());
    format!(
        "gpu_curves = \"curves.csv\"\nbatch_levels = {}\nscenarios.initial_batches = [1]\n\
         sites = [{{ bus = 671, models = [{{ model = \"m0\", replicas = 8 }}] }}]",
        list(levels, |at| (at + 1).to_string())
    )
}

#[test]
fn episodes_sites_and_batteries() {
    holds(86_400, "env.episode_seconds", |_, size| format!("episode_seconds = {size}"));
    holds(256, "models", |_, size| {
        let site = |at| format!("{{ name = \"s{at}\", bus = 671, models = [{{ {SERVED} }}] }}");
        format!(
            "episode_seconds = 86400\nshifting.control = \"rule\"\nsites = {}",
            list(size, site)
        )
    });
    holds(1_000_000, "GPUs", |_, size| {
        let halves = [500_000, (size - 500_000).next_multiple_of(8)];
        let site = |at: usize| {
            format!(
                "{{ bus = {}, gpus = {}, models = [{{ {SERVED} }}] }}",
                [671, 632][at],
                halves[at]
            )
        };
        format!("sites = {}", list(2, site))
    });
    holds(256, "env.batteries", |_, size| {
        format!("batteries = {}", list(size, |_| "{ bus = 671, kw = 1 }".into()))
    });
}

#[test]
fn schedules_and_plants() {
    holds(100, "env.tap_schedule", |_, size| {
        let change = |at| format!("{{ at = {}, taps = {{ reg1a = {} }} }}", at + 1, at % 16);
        format!("tap_schedule = {}", list(size, change))
    });
    holds(1000, "ramps", |_, size| {
        let ramps = list(size, |at| format!("{{ target = {}, start = {at}, end = {at} }}", at % 9));
        let sites = format!("[{{ bus = 671, models = [{{ {SERVED}, ramps = {ramps} }}] }}]");
        format!("scenarios.ramps.random = false\nsites = {sites}")
    });
    holds(10_000, "env.pv", |_, size| {
        format!("pv = {}", list(size - 1, |_| "{ bus = 611, peak_kw = 0.01 }".into()))
    });
}

#[test]
fn gpu_curves() {
    holds(64, "env.batch_levels", |sandbox, size| curves(sandbox, 1, 70, size));
    holds(256, "curves.csv", |sandbox, size| curves(sandbox, size, 4 * size, 4));
    holds(10_000, "curves.csv", |sandbox, size| curves(sandbox, 200, size, 4));
}

#[test]
fn years_of_a_profile() {
    holds(100, "years", |sandbox, years| {
        let hours = years * 8766;
        sandbox.write("long.csv", format!("hours,kw\n0,1\n{},2\n{},1\n", hours - 2, hours - 1));
        "pv = [{ bus = 675, csv = \"long.csv\" }]".into()
    });
}

#[test]
#[ignore = "reads ten million rows"]
fn at_the_limit_of_rows_in_profiles_and_the_trace() {
    holds(5_000_000, "rows", |sandbox, size| {
        for (name, rows) in [("long.csv", size - 1000), ("gpu.csv", 1000)] {
            let rows: String = (0..rows).map(|second| format!("{second},1\n")).collect();
            sandbox.write(name, format!("seconds,power\n{rows}"));
        }
        "pv = [{ bus = 675, csv = \"long.csv\" }]\noverlay_trace = \"gpu.csv\"".into()
    });
}

#[test]
#[ignore = "screens 20,000 scenarios"]
fn at_the_limit_of_candidates() {
    let build = "scenarios build --env grid-ieee34 --set env.episode_seconds=10 --out library \
                 --min-integral 0.01 --min-recovery 0.1 --candidates";
    let sandbox = Sandbox::with_memory(1024);
    sandbox.refuses(&format!("{build} 20001"), &["candidates", "20000"]);
    sandbox.ok(&format!("{build} 20000"));
    assert_eq!(sandbox.read("library/candidates.csv").lines().count(), 20_001);
}

#[test]
#[ignore = "reads a file of 1 GiB"]
fn at_the_limit_of_a_librarys_size() {
    let sandbox = Sandbox::with_memory(4096);
    sandbox.ok("scenarios build --env grid-ieee13 --candidates 4 --out library");
    let mut text = sandbox.read("library/library.jsonl").into_bytes();
    text.resize(1 << 30, b' ');
    sandbox.write("library/library.jsonl", &text);
    sandbox.ok("scenarios list library");
    text.push(b' ');
    sandbox.write("library/library.jsonl", &text);
    sandbox.refuses("scenarios list library", &["1 GiB"]);
}

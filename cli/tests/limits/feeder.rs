//! Each limit of docs/feeders.md and docs/voltvar.md, from both sides and in a gibibyte of memory.

use crate::common::Sandbox;

/// Four objects, with its source.
const FEEDER: &str = "\
New Circuit.c basekv=12.47 bus1=b0
New Line.l bus1=b0 bus2=b1
New Load.l bus1=b1
New Capacitor.c bus1=b1
Set VoltageBases=[12.47]
";
const SOLVE: &str = "powerflow f.dss --json";
const PLAY: &str = "rollout --env voltvar --set env.feeder=f.dss --policy hold --steps 2";
const MIB: usize = 1 << 20;

fn each(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|k| line(k) + "\n").collect()
}

/// `args` must work when `edits` of size `limit` follow the feeder, and one more must be refused.
#[track_caller]
fn holds(args: &str, limit: usize, words: &str, edits: impl Fn(&Sandbox, usize) -> String) {
    for (size, status) in [(limit, 0), (limit + 1, 2)] {
        let sandbox = Sandbox::with_memory(1024);
        sandbox.write("f.dss", FEEDER.to_owned() + &edits(&sandbox, size));
        let (_, stderr) = sandbox.exits(status, &args.replace("SIZE", &size.to_string()));
        assert!(status == 0 || stderr.contains(words), "{words}: {stderr}");
    }
}

#[test]
fn an_element_is_held_to_its_limits() {
    holds(SOLVE, 255, "255", |_, n| format!("New Load.{} bus1=b1", "x".repeat(n)));
    holds(SOLVE, 1000, "1000 values", |_, n| format!("Set VoltageBases=[{}]", "12.47 ".repeat(n)));
    holds(SOLVE, 32, "32", |_, n| format!("Capacitor.c.numsteps={n}"));
    holds(SOLVE, 24, "24", |_, n| format!("New LineCode.wide nphases={n}"));
    holds(SOLVE, 8, "8", |_, n| format!("New XfmrCode.many windings={n}"));
}

#[test]
fn files_are_held_to_their_depth_and_their_number() {
    holds(SOLVE, 32, "32", |sandbox, depth| {
        (2..depth).for_each(|k| sandbox.write(&format!("{k}.dss"), format!("Redirect {}", k + 1)));
        sandbox.write(&format!("{depth}.dss"), "");
        "Redirect 2".to_owned()
    });
    holds(SOLVE, 10_000, "10000 files", |sandbox, files| {
        sandbox.write("empty.dss", "");
        "Redirect empty.dss\n".repeat(files - 1)
    });
    holds("powerflow f.dss --steps 1", 10_000, "10000 files", |sandbox, files| {
        sandbox.write("s.csv", "1");
        "New LoadShape.s npts=1\n".to_owned()
            + &"~ csvfile=s.csv\n".repeat(files)
            + "Load.l.daily=s"
    });
}

#[test]
fn generators_that_hold_a_voltage_are_held_to_their_number() {
    holds(SOLVE, 100, "100 generators", |_, n| {
        each(n, |k| {
            format!("New Line.{k} bus1=b0 bus2=g{k}\nNew Generator.{k} bus1=g{k} kw=10 model=3")
        })
    });
}

#[test]
fn the_volt_var_env_is_held_to_its_limits() {
    holds(PLAY, 1000, "limit is 1000", |_, devices| {
        each(devices - 1, |k| format!("New PVSystem.{k} bus1=b1 pmpp=1 kva=1"))
    });
    holds(PLAY, 1000, "limit is 1000", |_, steps| {
        format!(
            "New Transformer.t buses=[b1 b2] wdg=2 numtaps={steps}\n\
             New RegControl.r transformer=t winding=2"
        )
    });
    holds(PLAY, 4000, "limit is 4000", |_, days| {
        let values: Vec<_> = (0..2 * days).map(|k| k as f64 / 1e4).collect();
        format!("New LoadShape.s npts={} interval=12 mult={values:?}\nLoad.l.daily=s", 2 * days)
    });
    holds(&format!("{PLAY} --set env.levels=SIZE"), 255, "3 to 255", |_, _| String::new());
}

#[test]
#[ignore = "slow"]
fn at_the_limit_of_bytes_and_of_values() {
    holds(SOLVE, 64 * MIB, "64 MiB", |_, bytes| "!".repeat(bytes - FEEDER.len()));
    let shaped = "powerflow f.dss --steps 1";
    holds(shaped, 256 * MIB, "256 MiB", |sandbox, bytes| {
        std::fs::File::create(sandbox.path("s.dbl")).unwrap().set_len(bytes as u64).unwrap();
        "New LoadShape.s npts=24 dblfile=s.dbl\nLoad.l.daily=s".to_owned()
    });
    holds(shaped, 20_000_000, "20000000", |_, values| {
        format!("New LoadShape.a npts=9 mult=[1]\nNew LoadShape.s npts={} mult=[1]\n", values - 9)
            + "Load.l.daily=s"
    });
}

#[test]
#[ignore = "slow"]
fn at_the_limit_of_nodes_objects_and_matrices() {
    holds(SOLVE, 200_000 / 3, "200000 nodes", |_, buses| {
        let line = |k| format!("New Line.{k} bus1=b{} bus2=b{k} r1=.01 x1=.01 c1=0 c0=0", k / 2);
        each(buses - 2, |k| line(k + 2))
    });
    holds(SOLVE, 250_000, "250000 objects", |_, objects| {
        each(objects - 4, |k| format!("New Load.{k} bus1=b1.1 phases=1 kv=7.2 kw=0.001"))
    });
    holds(SOLVE, 10_000_000 / (48 * 48), "10000000 entries", |_, lines| {
        each(lines, |k| format!("New Line.{k} phases=24 bus1=b0 bus2=b1"))
    });
}

#[test]
#[ignore = "slow"]
fn at_the_limit_of_work() {
    // Eliminating n buses that are all joined to each other takes about n³/3 block products.
    holds(SOLVE, 229, "densely meshed", |_, buses| {
        each(buses, |a| each(a, |b| format!("New Line.{a}_{b} bus1=b{a} bus2=b{b} c1=0 c0=0")))
    });
    holds(SOLVE, 2000, "whole circuit", |_, commands| {
        let meters = each(10_000 - 4, |k| format!("New Monitor.{k} element=line.l"));
        meters + &"BatchEdit Load..*\n".repeat(commands)
    });
    // 300,000 steps are within the limit, and twice as many are not.
    holds(SOLVE, 1, "take too long", |_, size| {
        let solves = "Solve\n".repeat(1000 * size);
        format!("New Storage.s bus1=b1\nSet Mode=daily Number=300\n{solves}Set Mode=snapshot")
    });
}

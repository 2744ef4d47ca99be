//! The Volt-VAR envs, through the binary.

mod common;

use common::Sandbox;

const FEEDER: &str = "\
New Circuit.c basekv=12.47 bus1=sub
New Line.l bus1=sub bus2=end length=20
New Load.l bus1=end kw=2000 pf=0.9
New Capacitor.c bus1=end kvar=600
New PVSystem.p bus1=end
Redirect shapes.dss
Set VoltageBases=[12.47]
";
const OWN: &str = "--env voltvar --set env.feeder=f.dss --set env.step_seconds=3600";
const BRIEFLY: &str = "--algo ppo --steps 64 --set algo.n_envs=2 --set algo.n_steps=32 \
                       --set algo.batch_size=32";

/// Gives the load an hourly shape with a day for each of these peaks.
fn write_days(sandbox: &Sandbox, peaks: &[f64]) {
    let day =
        |peak: &f64| (0..24).map(|hour| format!("{}\n", peak - 0.01 * f64::from(hour))).collect();
    sandbox.write("f.dss", FEEDER);
    sandbox.write("load.csv", peaks.iter().map(day).collect::<Vec<String>>().concat());
    let shape = format!("New LoadShape.s npts={} csvfile=load.csv", 24 * peaks.len());
    sandbox.write("shapes.dss", shape + "\nLoad.l.daily=s");
}

#[test]
fn holding_a_day_gives_the_voltages_of_the_daily_power_flow() {
    let sandbox = Sandbox::new();
    write_days(&sandbox, &[1.0]);
    let flows = sandbox.json("powerflow f.dss --steps 24");
    let steps = sandbox.lines(&format!("rollout {OWN} --policy hold"));
    assert!(steps.len() == 25 && steps[24]["truncated"] == true);
    for (step, flow) in steps[1..].iter().zip(flows["steps"].as_array().unwrap()) {
        let pair = [&step["signals"]["voltage_pu"][0], &flow["voltages_pu"]["end.1"]];
        assert!((pair[0].as_f64().unwrap() - pair[1].as_f64().unwrap()).abs() < 1e-5, "{pair:?}");
    }
}

#[test]
fn one_day_of_shapes_is_no_test_until_it_is_varied() {
    let sandbox = Sandbox::new();
    write_days(&sandbox, &[1.0]);
    let bench = format!("bench {OWN} {BRIEFLY} --seeds 1 --episodes 2");
    sandbox.refuses(&bench, &["no held-out test", "env.profiles=varied"]);
    let results = sandbox.json(&format!("{bench} --set env.profiles=varied --out bench"));
    let rows = results["results"].as_array().unwrap();
    for policy in ["ppo", "hold", "local", "search", "search-tuned"] {
        let row = rows.iter().find(|row| row["policy"] == policy).unwrap();
        assert!(row["metrics"]["losses_kwh"]["mean"].as_f64().unwrap() > 0.0);
    }
    assert!(sandbox.read("bench/report.html").contains("device settings"));
}

#[test]
fn a_policy_is_not_tested_on_a_day_that_it_learned_from_wherever_that_now_lies() {
    let sandbox = Sandbox::new();
    write_days(&sandbox, &[1.0, 0.9, 0.8]);
    sandbox.ok(&format!("train {OWN} {BRIEFLY} --out run"));
    let eval = "eval run --set allow_changed_inputs=true";
    write_days(&sandbox, &[1.0, 0.9, 0.8, 0.7, 0.6, 0.5]);
    sandbox.ok(eval);
    write_days(&sandbox, &[0.9, 0.8, 0.7]);
    sandbox.refuses(eval, &["no held-out test", "day of load shapes"]);
}

#[test]
fn continuous_actions_and_the_powergym_preset_keep_the_contract() {
    let sandbox = Sandbox::new();
    sandbox.ok("check --env voltvar-ieee13 --set env.actions=continuous");
    let steps = sandbox.lines("rollout --env voltvar-ieee34 --preset powergym --policy local");
    assert_eq!(steps.len(), 25);
    assert!(steps[1]["signals"]["inverter_kvar"].as_array().unwrap().is_empty());
    assert!(steps[1]["terms"]["losses"].as_f64().unwrap() < 0.0);
}

//! `expert-opf`, on a grid where no switching is allowed and only moving power helps.

use rlgrid_core::{Status, TaskConfig};
use serde_json::{Value, json};

use crate::common::*;

const TARGET: f64 = 0.9;
/// The line between the two generators.
const WEAK_LINE: usize = 0;

/// Generator 0 is of this kind, and gives 24 MW from row 2 to row 7, and 16 MW in the other rows.
fn surging(kind: &str, ramp_mw: f64) -> Folder {
    let folder = Folder::new();
    let header = "name,type,Pmax,Pmin,marginal_cost,max_ramp_up,max_ramp_down";
    let units = format!("gen_0_0,{kind},30,0,40,{ramp_mw},{ramp_mw}\ngen_1_1,hydro,30,0,70,20,20");
    folder.write("prods_charac.csv", format!("{header}\n{units}"));
    let powers = |row| if (2..8).contains(&row) { "24;2" } else { "16;10" };
    folder.series("load_p", Folder::LOADS, |_| "1;12;12");
    folder.series("prod_p", "gen_0_0;gen_1_1", powers);
    folder.series("prod_p_forecasted", "gen_0_0;gen_1_1", |row| powers(row + 1));
    folder
}

/// Under these the surge loads the weak line to 105%.
fn settings(folder: &Folder) -> Value {
    let mut play = folder.play(json!({ "thermal_limits": vec![1e4; 8] }));
    play.idle();
    play.idle();
    let mut limits = vec![1e4; 8];
    limits[WEAK_LINE] = play.get("a_or")[WEAK_LINE] / 1.05;
    json!({
        "thermal_limits": limits,
        "rules": { "MAX_SUB_CHANGED": 0, "MAX_LINE_STATUS_CHANGED": 0 },
        "expert": { "act_rho": 1.0, "target_rho": TARGET },
    })
}

/// The signal at each step of an episode that `expert-opf` must survive with legal orders.
fn trace(folder: &Folder, signal: &str) -> Vec<Vec<f64>> {
    let (mut play, mut values) = (folder.play(settings(folder)), Vec::new());
    loop {
        let status = play.0.play("expert-opf").unwrap().status;
        assert_eq!((play.one("blackout"), play.one("refused")), (0.0, 0.0));
        values.push(play.get(signal));
        if status != Status::Running {
            return values;
        }
    }
}

/// What generator 0 gives when the weak line has this loading, by bisection on whole power flows.
fn power_at(rho: f64, settings: &Value) -> f64 {
    let (folder, mut below, mut above) = (surging("wind", 0.0), 16.0, 24.0);
    for _ in 0..12 {
        let mw = f64::midpoint(below, above);
        let row = format!("{mw:.6};0");
        folder.series("prod_p", "gen_0_0;gen_1_1", |_| &row);
        let is_over = folder.play(settings.clone()).get("rho")[WEAK_LINE] > rho;
        *(if is_over { &mut above } else { &mut below }) = mw;
    }
    below
}

#[test]
fn it_moves_the_least_power_that_reaches_the_target_and_then_returns_to_the_schedule() {
    for kind in ["wind", "thermal"] {
        let folder = surging(kind, 20.0);
        let mut idle = folder.play(settings(&folder));
        idle.finish("expert", 0);
        assert_eq!(idle.get("line_status")[WEAK_LINE], 0.0, "it trips without help");

        let least = power_at(TARGET, &settings(&folder));
        assert!((17.0..23.5).contains(&least), "{least}");
        let given: Vec<f64> = trace(&folder, "gen_p").iter().map(|mw| mw[0]).collect();
        // The overload is seen in row 2, and the surge's end is forecast.
        assert_close(&given[..2], &[16.0, 24.0], 1e-6, kind);
        assert_close(&given[3..7], &[least; 4], 0.15, kind);
        assert_close(&given[7..], &[16.0; 4], 0.02, kind);
        assert_eq!(trace(&folder, "curtailment_limit").last().unwrap(), &[1.0; 2]);
    }
}

#[test]
fn it_keeps_to_the_ramps() {
    let folder = surging("thermal", 0.5);
    folder.series("prod_p", "gen_0_0;gen_1_1", |_| "24;2");
    folder.remove("chronics/00/prod_p_forecasted.csv");
    let given: Vec<f64> = trace(&folder, "gen_p").iter().map(|mw| mw[0]).collect();
    assert_close(&given[..2], &[23.6, 23.2], 1e-3, "four fifths of the ramp");
}

#[test]
fn it_uses_storage_where_no_generator_helps() {
    let folder = surging("wind", 0.0);
    folder.add_setting("'action_class': PowerlineChangeDispatchAndStorageAction");
    folder.add_storage();
    folder.add_table("storage", json!({ "bus": 0 }));
    folder.replace("storage_units_charac.csv", "storage_2_0,1,", "storage_0_0,10,");
    let (rho, power) = (trace(&folder, "rho"), trace(&folder, "storage_power").concat());
    assert_close(&[rho[4][WEAK_LINE]], &[TARGET], 0.005, "the weak line");
    assert!(power[4] > 0.5 && power[10] == 0.0, "{power:?}");
    assert!(trace(&folder, "curtailment_limit").concat().iter().all(|&limit| limit == 1.0));
}

#[test]
fn it_exists_only_where_redispatch_is_allowed() {
    let folder = Folder::new();
    let switching = json!({ "data": folder.path(""), "action_class": "TopologyAction" });
    for (env, mut settings) in [(CASE5, json!({})), ("topology", switching)] {
        assert!(Play::new(env, settings.clone()).0.play("expert-opf").is_err());
        settings["expert"] = json!({ "target_rho": 0.9 });
        let refusal = Play::of(&TaskConfig::with(env, settings)).err().unwrap().to_string();
        assert!(refusal.contains("needs a folder that allows redispatch"), "{refusal}");
    }
}

//! `rlg report`, on made-up results whose answers are known.

mod common;

use common::Sandbox;
use serde_json::{Value, json};

const TEXTS: [&str; 6] =
    ["report.html", "results.md", "results.tex", "results.csv", "differences.csv", "episodes.csv"];

/// A policy on four episodes, of which each costs 100 more than the last. It has a seed for each of
/// `costs`, or is a baseline if there is one. The return is the cost's negative.
fn candidate(policy: &str, costs: &[f64]) -> Value {
    let trial = |(seed, cost): (usize, &f64)| {
        let episodes = (0..4_u32).map(|index| {
            let cost = cost + 100.0 * f64::from(index);
            let metrics = [-cost, 9.0, cost].map(|v| json!({ "numerator": v, "denominator": 1 }));
            json!({ "episode": { "split": "test", "index": index, "seed": index }, "terminated": true,
                "decisions": 9, "terms": [-cost], "metrics": metrics })
        });
        let training = json!({ "seed": seed, "steps": 5000, "policy_step": 5000 });
        json!({ "episodes": episodes.collect::<Value>(), "training": (costs.len() > 1).then_some(training) })
    };
    json!({ "env": "plant", "policy": policy, "baseline": costs.len() == 1, "description": "",
        "split": "test", "config": { "env": { "name": "plant" }, "reward": { "name": "bill" } },
        "metrics": [{ "name": "return", "better": "higher" }, { "name": "length", "detail": true },
            { "name": "fuel_cost", "unit": "EUR", "better": "lower" }],
        "terms": ["bill"], "plots": [], "notes": [], "warnings": [], "showcase": {},
        "trials": costs.iter().enumerate().map(trial).collect::<Value>() })
}

fn with(mut value: Value, changes: Value) -> Value {
    value.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    value
}

fn store(sandbox: &Sandbox, folder: &str, contents: Value) {
    let file = with(json!({ "format": "rlg-results", "version": 1 }), contents);
    sandbox.write(&format!("{folder}/results.json"), file.to_string());
}

fn study(candidates: Vec<Value>) -> Sandbox {
    let sandbox = Sandbox::new();
    store(&sandbox, "b", json!({ "entrants": candidates }));
    sandbox
}

fn plain() -> Vec<Value> {
    let baselines = [("random", 90_000.0), ("rule", 20.0), ("near", 11.0), ("oracle", 1.0)];
    let baselines = baselines.map(|(name, cost)| candidate(name, &[cost]));
    baselines.into_iter().chain([candidate("ppo", &[9.0, 10.0, 11.0])]).collect()
}

fn column(rows: &Value, key: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

fn of_metric(document: &Value, metric: &str) -> Value {
    document["differences"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|d| d["metric"] == metric)
        .cloned()
        .collect()
}

fn line<'a>(text: &'a str, words: &str) -> &'a str {
    text.lines()
        .find(|line| line.contains(words))
        .unwrap_or_else(|| panic!("no `{words}` in\n{text}"))
}

#[test]
fn every_form_says_which_differences_are_established() {
    let sandbox = study(plain());
    let costs = of_metric(&sandbox.json("report b"), "fuel_cost");
    assert_eq!(column(&costs, "against"), json!(["random", "rule", "near", "oracle"]));
    assert_eq!(column(&costs, "verdict"), json!(["better", "better", "not established", "worse"]));
    // The episodes cancel, which leaves Student's interval of three seeds: 4.3027 / √3.
    assert_eq!(costs[1]["mean"], -10.0);
    assert!((costs[1]["ci"][1].as_f64().unwrap() + 10.0 - 2.4841).abs() < 1e-4, "{costs}");

    let (terminal, markdown) = (sandbox.ok("report b"), sandbox.read("b/results.md"));
    let (latex, csv) = (sandbox.read("b/results.tex"), sandbox.read("b/differences.csv"));
    for (rival, mark, typeset, word) in [
        ("rule", "✓", "surd", "true,better"),
        ("near", "?", "?", "false,not established"),
        ("oracle", "✗", "times", "true,worse"),
    ] {
        for text in [&terminal, &markdown] {
            assert_eq!(line(text, &format!("ppo − {rival}")).matches(mark).count(), 2, "{text}");
        }
        assert!(line(&latex, &format!("$ {rival} &")).contains(typeset), "{latex}");
        assert!(line(&csv, &format!("ppo,{rival},test,fuel_cost")).contains(word));
    }
    assert!(sandbox.read("b/report.html").contains("worse\">✗</b>"));
    assert!(latex.contains("\\label{tab:plant-differences}"));

    let bars = sandbox.read("b/plots/plant-metrics.svg");
    assert!(bars.contains("fuel cost (EUR)") && !bars.contains("k</text>"), "random set the axis");
    assert!(line(&sandbox.read("b/plots/plant-metrics.csv"), "(EUR) ↓,random").contains(",90150,"));
    assert!(std::fs::read(sandbox.path("b/plots/plant-metrics.pdf")).unwrap().starts_with(b"%PDF"));
    assert!(sandbox.read("b/figures.tex").contains("{plots/plant-metrics.pdf}"));
    let methods = sandbox.read("b/methods.tex");
    for fact in
        ["4 test episodes", "3 seeds (0, 1, 2)", "5,000 decisions", "not tuned", "Student's t"]
    {
        assert!(methods.contains(fact), "{methods}");
    }
}

#[test]
fn whatever_qualifies_a_result_reaches_every_form() {
    let hash = "ab".repeat(32);
    let tuning = json!({ "settings": { "env.gain": 3 }, "trials": 17, "episodes": 6 });
    let rule = with(
        candidate("rule", &[20.0]),
        json!({ "tuning": tuning, "warnings": ["the log is short"] }),
    );
    let facts = json!({ "in_sample": true, "qualifiers": ["two episodes were cut"],
        "inputs": { "libplant.so": hash }, "limits": [["fuel_cost", 150]] });
    let mut ppo = with(candidate("ppo", &[9.0, 10.0]), facts);
    ppo["metrics"][2]["caution"] = json!({ "above": 0, "message": "it burns fuel" });
    let (sandbox, failure) = (Sandbox::new(), json!({ "run": "seed 2", "error": "it diverged" }));
    store(&sandbox, "b", json!({ "entrants": [rule, ppo], "failures": [failure] }));

    let printed = [sandbox.ok("report b"), sandbox.ok("report b --json")];
    let others = ["figures.tex", "methods.tex", "plots/plant-metrics.csv"];
    let files = TEXTS.into_iter().chain(others).map(|name| sandbox.read(&format!("b/{name}")));
    for text in files.chain(printed.clone()) {
        for fact in [
            "in-sample",
            "were cut",
            "log is short",
            "burns fuel",
            "17 trials",
            "it diverged",
            "150: not met",
        ] {
            assert!(text.contains(fact), "no `{fact}` in\n{text}");
        }
    }
    assert!(sandbox.read("b/plots/plant-metrics.svg").contains("ppo (in-sample)"));
    let files =
        ["report.html", "results.md", "methods.tex"].map(|name| sandbox.read(&format!("b/{name}")));
    for text in files.iter().chain([&printed[1]]) {
        assert!(text.contains("libplant.so") && text.contains(&hash), "{text}");
    }
}

#[test]
fn benches_are_labelled_by_what_differs_and_returns_of_other_rewards_stay_apart() {
    let sandbox = Sandbox::new();
    let names = ["first", "second"].map(|end| format!("{}{end}", "a-very-long-name-".repeat(8)));
    for (folder, name, bonus) in [("a", &names[0], 0.0), ("b", &names[1], 7.0)] {
        let mut candidates =
            [candidate("rule", &[20.0]), candidate("ppo", &[9.0 + bonus, 10.0, 11.0])];
        for candidate in &mut candidates {
            candidate["config"]["reward"] = json!({ "name": name, "weight": bonus });
            candidate["trials"][0]["episodes"][0]["metrics"][0]["numerator"] = bonus.into();
        }
        store(&sandbox, folder, json!({ "entrants": candidates }));
    }
    let document = sandbox.json("report a b --out both");
    let [first, second] = names.map(|name| format!("ppo (reward={name})"));
    assert_eq!(column(&document["results"], "label"), json!(["rule", first, second]));
    assert_eq!(column(&of_metric(&document, "return"), "against"), json!(["rule"]));
    assert_eq!(
        column(&of_metric(&document, "fuel_cost"), "against"),
        json!(["rule", second, "rule", first])
    );
    assert!(!sandbox.read("both/results.md").contains("return ↑"));
    for figure in ["metrics", "differences", "episodes"] {
        let svg = sandbox.read(&format!("both/plots/plant-{figure}.svg"));
        assert!(!svg.contains("return") && svg.contains("cond)"), "{svg}");
    }
}

#[test]
fn a_learner_is_differenced_only_against_policies_on_its_own_env() {
    let mut candidates = vec![candidate("rule", &[20.0]), candidate("ppo", &[9.0, 10.0])];
    for mut heavy in [candidate("rule", &[50.0]), candidate("ppo", &[29.0, 30.0])] {
        heavy["config"]["env"]["load"] = 2.into();
        candidates.push(heavy);
    }
    let costs = of_metric(&study(candidates).json("report b"), "fuel_cost");
    assert_eq!(column(&costs, "against"), json!(["rule", "rule (env.load=2)"]));
    assert_eq!(column(&costs, "mean"), json!([-10.5, -20.5]));
}

#[test]
fn shifted_tests_name_their_settings_and_are_drawn_together() {
    let shifted = |load: f64| {
        let both =
            [candidate("rule", &[20.0 * load]), candidate("ppo", &[9.0 * load, 11.0 * load])];
        both.map(|candidate| with(candidate, json!({ "shift": { "env.load": load } })))
    };
    let sandbox = study([2.0, 1.0].map(shifted).concat());
    let document = sandbox.json("report b");
    assert_eq!(document["results"][3]["settings"], json!({ "env.load": 1.0 }));
    assert_eq!(column(&of_metric(&document, "fuel_cost"), "mean"), json!([-20.0, -10.0]));
    assert!(
        sandbox.read("b/plots/plant-shift.csv").contains("ppo,env.load,2,fuel cost (EUR) ↓,170,")
    );
}

#[test]
fn rows_columns_and_names_are_the_users_choice() {
    let sandbox = study(plain());
    let choice = "--rows PPO,rule --columns fuel_cost --rename ppo=PPO --rename fuel_cost=λ=1";
    sandbox.ok(&format!("report b {choice} --out t"));
    let table = sandbox.read("t/results.md");
    let rows: Vec<_> = table.lines().filter(|line| line.starts_with("| ")).collect();
    assert_eq!(rows[..3], ["| policy | λ=1 ↓ (EUR) |", "| :-- | --: |", "| PPO | **160** ±2 |"]);
    assert!(rows[3].starts_with("| rule |") && !table.contains("oracle"), "{table}");
    assert!(sandbox.read("t/results.json").contains("oracle"));

    sandbox.refuses("report b --rows rul", &["--rows", "`rule`"]);
    sandbox.refuses("report b --columns fuel_cots", &["--columns", "`fuel_cost`"]);
    sandbox.refuses("report b --rename pp0=PPO", &["--rename", "`ppo`"]);
    sandbox.refuses("report b --rename ppo=rule", &["two rows"]);
}

#[test]
fn the_scores_for_rliable_are_runs_by_tasks() {
    let on = |env: &str, costs: [f64; 3]| {
        let all =
            [candidate("random", &[100.0]), candidate("rule", &[0.0]), candidate("ppo", &costs)];
        all.map(|candidate| with(candidate, json!({ "env": env })))
    };
    let sandbox = study([on("a", [0.0, 25.0, 50.0]), on("b", [75.0, 100.0, 125.0])].concat());
    let statistics = &sandbox.json("report b")["statistics"];
    assert_eq!(statistics["tasks"], json!(["a", "b"]));
    let ppo = &statistics["aggregates"][0];
    assert_eq!(ppo["score_matrix"], json!([[1.0, 0.25], [0.75, 0.0], [0.5, -0.25]]));
    assert_eq!(ppo["scores"], json!([[1.0, 0.75, 0.5], [0.25, 0.0, -0.25]]));
}

fn sweep(policy: &str, trials: &[[f64; 2]]) -> Value {
    let standings = trials.iter().enumerate().map(|(at, [cost, output])| {
        json!({ "trial": at + 1, "values": [at.to_string()], "seeds": [0],
            "scores": [{ "return": -cost, "cost": cost, "output": output }] })
    });
    let metrics =
        [("return", "higher"), ("cost", "lower"), ("output", "higher"), ("length", "neither")];
    json!({ "rankings": [{ "env": "plant", "policy": policy, "keys": ["gain"], "trials": trials.len(),
        "seeds": 1, "episodes": 4, "metric": "cost", "rewards_differ": policy == "ppo",
        "metrics": metrics.map(|(name, better)| json!({ "name": name, "better": better })),
        "standings": standings.collect::<Value>() }] })
}

#[test]
fn a_front_marks_the_trials_that_any_other_dominates() {
    let sandbox = study(plain());
    store(&sandbox, "p", sweep("ppo", &[[3.0, 8.0], [1.0, 4.0], [4.0, 8.0]]));
    store(&sandbox, "r", sweep("rule", &[[2.0, 3.0], [5.0, 9.0]]));
    let front = &sandbox.json("report p r --front cost,output --out f")["front"];
    assert_eq!(column(front, "policy"), json!(["ppo", "ppo", "ppo", "rule", "rule"]));
    assert_eq!(column(front, "x"), json!([1.0, 3.0, 4.0, 2.0, 5.0]));
    assert_eq!(column(front, "dominated"), json!([false, false, true, true, false]));
    assert_eq!((&front[0]["settings"], &front[0]["y"]), (&json!({ "gain": 1 }), &json!(4.0)));
    assert!(sandbox.read("f/plots/plant-front.svg").contains(">rule<"));

    let mut longer = sweep("rule", &[[2.0, 3.0]]);
    longer["rankings"][0]["episodes"] = 9.into();
    store(&sandbox, "l", longer);
    sandbox.refuses("report p l --front cost,output", &["same validation episodes"]);
    sandbox.refuses("report p r --front return,output", &["rewards differ"]);
    sandbox.refuses("report p r --front cost,length", &["length", "better"]);
    sandbox.refuses("report p r --front cost,outptu", &["`output`"]);
    sandbox.refuses("report p r --front cost", &["two metrics"]);
    sandbox.refuses("report b --front return,fuel_cost", &["sweeps"]);
}

#[test]
fn a_flag_that_saved_results_cannot_honour_is_refused() {
    let (sandbox, stored) = (Sandbox::new(), include_str!("data/v1/sweep/results.json"));
    sandbox.write("s/results.json", stored);
    sandbox.refuses("report s --split test", &["--split", "validation", "best.toml"]);
    sandbox.refuses("report s --episodes 77", &["--episodes"]);
    sandbox.refuses("report s --lookahead 3", &["--lookahead"]);
    sandbox.refuses("report s --baselines", &["--baselines", "--rows"]);
    assert_eq!(sandbox.read("s/results.json"), stored);
}

#[test]
fn a_report_replaces_nothing_but_a_report() {
    let sandbox = study(vec![candidate("rule", &[1.0])]);
    sandbox.ok("train --env cartpole --algo dqn --steps 100 --out run");
    let log = sandbox.read("run/episodes.csv");
    for source in ["b", "run"] {
        sandbox.refuses(&format!("report {source} --out run"), &["holds a run"]);
    }
    assert_eq!(sandbox.read("run/episodes.csv"), log);
    sandbox.refuses("report b --out run/config.toml", &["is a file"]);

    let others = ["results.json", "methods.tex", "figures.tex", "plots/plant-episodes.pdf"];
    for (at, name) in TEXTS.into_iter().chain(others).enumerate() {
        sandbox.write(&format!("{at}/{name}"), "my own work");
        sandbox.refuses(&format!("report b --out {at}"), &[name.split('/').next().unwrap()]);
        assert_eq!(sandbox.read(&format!("{at}/{name}")), "my own work");
        assert_eq!(std::fs::read_dir(sandbox.path(at.to_string())).unwrap().count(), 1);
    }

    sandbox.write("paper/main.tex", "my own work");
    for _ in 0..2 {
        sandbox.ok("report b --out paper");
    }
    sandbox.write("paper/methods.tex", "my own work");
    sandbox.refuses("report b --out paper", &["methods.tex"]);
}

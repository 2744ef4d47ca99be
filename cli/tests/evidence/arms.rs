//! One file gives a whole ablation.

use serde_json::Value;

use crate::*;

const ARMS: &str = r#"
steps = 60
plugins = ["tape.so"]
env = { name = "tape", days = "days.txt" }
reward = { name = "wage", rate = 2 }

[[arms]]
name = "double wage"

[[arms]]
name = "triple wage"
reward.rate = 3

[[arms]]
name = "trade"
reward.name = "passthrough"
"#;

fn labels(document: &Value) -> Vec<&str> {
    rows(document).iter().map(|row| row["label"].as_str().unwrap()).collect()
}

#[test]
fn arms_share_a_table_and_its_baselines_and_can_be_scored_by_one_reward() {
    let sandbox = tape();
    sandbox.write("arms.toml", ARMS);
    let bench = sandbox.json(&format!("bench --config arms.toml {PPO} --seeds 2 --out study"));
    assert_eq!(labels(&bench), ["random", "rule", "double wage", "triple wage", "trade"]);
    assert_eq!([2, 3].map(|at| mean(&rows(&bench)[at], "return")), [16.0, 24.0]);
    let between_arms = |metric: &str| {
        let is_it = |d: &&Value| {
            d["metric"] == metric
                && d.to_string().contains("triple wage")
                && d.to_string().contains("double wage")
        };
        bench["differences"].as_array().unwrap().iter().filter(is_it).count()
    };
    assert!(between_arms("value") > 0 && between_arms("return") == 0);

    std::fs::remove_file(sandbox.path("arms.toml")).unwrap();
    sandbox.refuses("bench study", &["`tape`", "--plugin"]);
    assert_eq!(sandbox.json("bench study --plugin tape.so")["results"], bench["results"]);
    let scored = sandbox.json("eval study --plugin tape.so --reward wage");
    assert_eq!(labels(&scored), labels(&bench));
    assert!(rows(&scored).iter().all(|row| mean(row, "return") == 8.0));
}

#[test]
fn arms_that_cannot_be_honoured_are_refused() {
    let sandbox = tape();
    sandbox.write("arms.toml", ARMS);
    sandbox.refuses(&format!("train --config arms.toml {PPO}"), &["arms", "bench"]);
    sandbox.refuses(&format!("bench --config arms.toml {PPO} --reward wage"), &["trade", "flag"]);
    for (old, new, words) in [
        ("name = \"trade\"", "", &["name"][..]),
        ("\"trade\"", "\"double wage\"", &["double wage", "twice"]),
        ("reward.rate", "reward.rat", &["triple wage", "rate"]),
    ] {
        sandbox.write("bad.toml", ARMS.replace(old, new));
        sandbox.refuses(&format!("bench --config bad.toml {PPO}"), words);
    }
}

#[test]
fn a_sum_of_rewards_has_the_terms_of_each() {
    let sandbox = tape();
    let rollout = "rollout --plugin tape.so --env cartpole --policy random --steps 1";
    let step = &sandbox
        .lines(&format!("{rollout} --reward passthrough+wage --set reward.wage.rate=0.25"))[1];
    assert_eq!(step["terms"], serde_json::json!({ "passthrough.reward": 1.0, "wage.pay": 0.25 }));
    assert_eq!(step["reward"], 1.25);
    sandbox.refuses(&format!("{rollout} --reward passthrough+wag"), &["wage"]);
    sandbox.refuses(&format!("{rollout} --reward wage+wage"), &["wage", "taken"]);
}

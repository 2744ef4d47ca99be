//! Benches, sweeps and reports, through the binary.

mod common;

use common::Sandbox;
use serde_json::{Value, json};

const QUICK: &str = "--env cartpole --steps 600 --episodes 3";

fn column<'a>(rows: &'a Value, key: &str) -> Vec<&'a Value> {
    rows.as_array().unwrap().iter().map(|row| &row[key]).collect()
}

#[test]
fn a_bench_keeps_its_runs_and_more_seeds_only_add() {
    let sandbox = Sandbox::new();
    let bench = "bench --env cartpole --steps 1100 --episodes 3 --algo ppo,dqn --out b";
    let first = sandbox.json(&format!("{bench} --seeds 2"));
    assert_eq!(column(&first["results"], "policy"), ["random", "ppo", "dqn"]);
    assert!(first["differences"][0]["ci"].is_array());
    let status = sandbox.read("b/cartpole/ppo/seed-1/status.json");
    assert_eq!(sandbox.json(&format!("{bench} --seeds 2"))["results"], first["results"]);

    let more = sandbox.json(&format!("{bench} --seeds 3"));
    assert_eq!(more["results"][1]["seeds"], json!([0, 1, 2]));
    assert_eq!(sandbox.read("b/cartpole/ppo/seed-1/status.json"), status);
    assert!(sandbox.path("b/earlier/1/results.json").exists());
    sandbox.refuses(&format!("{bench} --set algo.gamma=0.5"), &["algo.gamma", "--out"]);
}

#[test]
fn a_failed_run_is_reported_and_the_rest_are_kept() {
    let sandbox = Sandbox::new();
    sandbox.write("b/cartpole/ppo/seed-1", "a file, where the run's folder should go");
    let (out, error) = sandbox.exits(1, &format!("bench {QUICK} --algo ppo --out b --json"));
    let document: Value = serde_json::from_str(&out).unwrap();
    assert_eq!(document["results"][1]["seeds"], json!([0, 2]));
    assert!(error.contains("ppo on cartpole, seed 1"), "{error}");
    assert!(sandbox.read("b/report.html").contains("seed 1 failed"));
}

#[test]
fn a_report_is_one_offline_page_with_its_tables_and_plots_beside_it() {
    let sandbox = Sandbox::new();
    let bench = sandbox.json(&format!("bench {QUICK} --algo ppo --seeds 2 --out <b>&"));
    let page = sandbox.read("<b>&/report.html");
    assert!(page.contains("&lt;b&gt;&amp;") && !page.contains("<b>&"));
    assert!(!page.contains("<script") && !page.contains("src=\"http"));
    assert!(page.contains(env!("CARGO_PKG_VERSION")) && page.contains("gae_lambda"));
    for table in ["results.csv", "results.md", "results.tex", "episodes.csv"] {
        assert!(sandbox.read(&format!("<b>&/{table}")).contains("ppo"), "{table}");
    }
    assert!(sandbox.read("<b>&/plots/cartpole-metrics.svg").contains("<svg"));
    let png = std::fs::read(sandbox.path("<b>&/plots/cartpole-metrics.png")).unwrap();
    assert_eq!(&png[1..4], b"PNG");

    std::fs::remove_dir_all(sandbox.path("<b>&/cartpole")).unwrap();
    assert_eq!(sandbox.json("report <b>& --out again")["results"], bench["results"]);
}

#[test]
fn a_sweep_ranks_on_validation_episodes_and_trains_what_train_would() {
    let sandbox = Sandbox::new();
    let vary = "--vary algo.learning_rate=1e-9,3e-3 --vary algo.gamma=0.9,0.99";
    let sweep = sandbox.json(&format!("sweep {QUICK} --algo ppo {vary} --seeds 2 --out s"));
    let scores: Vec<f64> =
        column(&sweep["ranking"], "score").iter().map(|s| s["mean"].as_f64().unwrap()).collect();
    assert!(scores.len() == 4 && scores.is_sorted_by(|a, b| a >= b), "{scores:?}");
    assert!(column(&sweep["results"], "split").iter().all(|split| *split == "validation"));

    let status = sandbox.json("sweep s --status");
    assert_eq!(status["counts"]["finished"], 8);
    let is_best = |run: &&Value| run["trial"] == sweep["ranking"][0]["trial"] && run["seed"] == 1;
    let best = status["runs"].as_array().unwrap().iter().find(is_best).unwrap();
    let alone = sandbox.json("train --config s/best.toml --seed 1");
    assert_eq!(alone["weights_sha256"], best["weights_sha256"]);
    assert!(sandbox.read("s/report.html").contains("The score against each setting"));
}

#[test]
fn doing_no_work_wins_nothing_even_where_all_share_another_flag() {
    let sandbox = Sandbox::new();
    // With one share to choose from, a policy always or never runs its jobs. With a fixed start,
    // both are flagged for playing the weeks that they trained on.
    let trials = "--vary env.shares=[0.0],[1.0] --metric savings_vs_idle_off --seeds 1 --steps 64 \
        --set algo.learning_starts=1 --set env.price_start=0 --set env.episode_hours=336";
    let sweep = sandbox.json(&format!("sweep --env cluster --algo dqn {trials} --out s"));
    assert_eq!(column(&sweep["ranking"], "trial"), [2, 1]);
    assert_eq!(sweep["ranking"][1]["score"]["mean"], 1.0);
    let table = sandbox.read("s/results.md");
    let idler = table.lines().find(|line| line.contains("trial 1")).unwrap();
    assert!(!idler.contains("**1"), "{idler}");
}

#[test]
fn a_random_search_stays_in_its_range_and_is_the_same_each_time() {
    let sandbox = Sandbox::new();
    let draw = |out: &str| {
        let search = "--vary algo.learning_rate=log:1e-4..1e-2 --samples 4 --seeds 1";
        let sweep = sandbox.json(&format!("sweep {QUICK} --algo ppo {search} --out {out}"));
        let settings = column(&sweep["ranking"], "settings");
        settings.iter().map(|s| s["algo.learning_rate"].as_f64().unwrap()).collect::<Vec<_>>()
    };
    let rates = draw("a");
    assert!(rates.len() == 4 && rates.iter().all(|rate| (1e-4..=1e-2).contains(rate)), "{rates:?}");
    assert_eq!(rates, draw("b"));
}

#[test]
fn batch_scripts_are_split_skip_finished_runs_and_quote_the_folder() {
    let sandbox = Sandbox::new();
    let folder = "$(touch${IFS}oops);'";
    let sweep = format!("sweep {QUICK} --algo ppo --vary algo.gamma=0.8,0.9,0.99 --seeds 1");
    let slurm = "--slurm --dry-run --array-limit 2 --time 2h";
    let first = sandbox.json(&format!("{sweep} --out {folder} {slurm}"));
    assert_eq!(first["scripts"].as_array().unwrap().len(), 3);
    let script = first["scripts"][1].as_str().unwrap();
    assert!(sandbox.read(script).contains("#SBATCH --time=120\n"));

    let mut task = std::process::Command::new("bash");
    task.arg(script).env("SLURM_ARRAY_TASK_ID", "0").current_dir(sandbox.path("."));
    assert!(task.output().unwrap().status.success());
    assert!(!sandbox.path("oops").exists());
    let second = sandbox.json(&format!("sweep {folder} {slurm}"));
    assert_eq!((&second["finished"], &second["runs"]), (&json!(1), &json!(2)));
}

#[test]
fn a_bad_sweep_is_refused_before_it_trains() {
    let sandbox = Sandbox::new();
    let sweep = format!("sweep {QUICK} --algo ppo --out s");
    sandbox.refuses(&format!("{sweep} --vary algo.gama=0.9,0.99"), &["gamma"]);
    sandbox.refuses(&format!("{sweep} --vary algo.gamma=0.9,7"), &["gamma"]);
    sandbox.refuses(&format!("{sweep} --vary algo.gamma=uniform:0.9..1"), &["--samples"]);
    sandbox.refuses(&format!("{sweep} --vary algo.gamma=0.9,1 --metric retrun"), &["return"]);
    sandbox.refuses(&format!("{sweep} --vary algo.gamma=0..1:1e-9"), &["algo.gamma"]);
    assert!(!sandbox.path("s").exists());
    sandbox.refuses("sweep nowhere --status", &["nowhere"]);
}

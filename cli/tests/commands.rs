//! Settings, names and output, through the real binary.

mod common;

use std::process::Stdio;

use common::Sandbox;
use serde_json::json;

#[test]
fn every_listed_entry_can_be_described() {
    let sandbox = Sandbox::new();
    let listed = sandbox.json("list");
    for (kind, member) in [
        ("envs", "grid-ieee34"),
        ("algorithms", "ppo"),
        ("rewards", "passthrough"),
        ("observers", "full-voltage"),
    ] {
        let names = listed[kind].as_array().unwrap();
        assert!(names.contains(&json!(member)), "{kind}");
        for name in names.iter().map(|name| name.as_str().unwrap()) {
            let described = sandbox.json(&format!("describe {name}"));
            assert_eq!(described["name"], name);
            let undocumented =
                described["settings"].as_array().unwrap().iter().find(|s| s["description"] == "");
            assert_eq!(undocumented, None, "{name}");
        }
    }
}

#[test]
fn later_settings_win_and_the_stored_configuration_gives_the_run_again() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "mine.toml",
        "env = 'cartpole'\nsteps = 9999\n[algo]\nname = 'ppo'\ngamma = 0.5\nn_epochs = 1\n",
    );
    let first =
        sandbox.json("train --config mine.toml --steps 256 --set algo.gamma=0.25 --out run");
    let stored = sandbox.read("run/config.toml");
    // A default, the env's preset, the file, and two flags.
    for line in ["vf_coef = 0.5", "n_envs = 8", "n_epochs = 1", "gamma = 0.25", "steps = 256"] {
        assert!(stored.lines().any(|stored| stored == line), "{line} is not in\n{stored}");
    }
    assert_eq!(
        sandbox.json("train --config run/config.toml")["weights_sha256"],
        first["weights_sha256"]
    );
}

#[test]
fn runs_without_a_folder_never_share_one() {
    let sandbox = Sandbox::new();
    let train = || sandbox.json("train --env cartpole --algo ppo --steps 1")["policy"].clone();
    assert_ne!(train(), train());
}

#[test]
fn a_configuration_reads_the_same_however_an_editor_saved_it() {
    let sandbox = Sandbox::new();
    let clean = "# Stäbchen\n[env]\nname = \"cartpole\"\ntime_limit = 3\n";
    let utf16: Vec<u8> =
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [
        clean.into(),
        format!("\u{feff}{clean}").into(),
        clean.replace('\n', "\r\n").into(),
        clean.replace('\n', "\r").into(),
        utf16,
    ] {
        sandbox.write("mine.toml", bytes);
        assert_eq!(sandbox.lines("rollout --config mine.toml --policy random").len(), 4);
    }
    for (line, cause) in [
        ("seed\u{a0}= 1", "no-break space"),
        ("env = “cartpole”", "curly quotes"),
        ("seed = −1", "dash"),
    ] {
        sandbox.write("mine.toml", format!("# pasted\n{line}\n"));
        sandbox.refuses("rollout --config mine.toml --policy random", &["mine.toml:2", cause]);
    }
}

#[test]
fn bad_names_and_settings_get_one_message_before_anything_is_written() {
    let sandbox = Sandbox::new();
    sandbox.write("broken.toml", "seed = 1\n\n[algo\n");
    sandbox.write("newer.toml", "version = 2\n");
    sandbox.write("typo.toml", "[algos]\ngamma = 0.9\n");
    let train = "train --env cartpole --algo ppo";
    for (args, words) in [
        ("train --env cartpol --algo ppo".to_owned(), &["did you mean `cartpole`"][..]),
        ("train --env cartpole --algo pppo".to_owned(), &["did you mean `ppo`"]),
        ("train --env cartpole".to_owned(), &["--algo"]),
        (format!("{train} --obs pasthrough"), &["did you mean `passthrough`"]),
        (format!("{train} --obs full-voltage"), &["full-voltage", "signal"]),
        (format!("{train} --backend fusd"), &["fusd"]),
        (format!("{train} --preset none"), &["preset `none`"]),
        (format!("{train} --set algo.gama=0.9"), &["algo.gama", "did you mean `gamma`"]),
        (format!("{train} --set algo.n_steps=many"), &["algo.n_steps", "many"]),
        (format!("{train} --set algo.gamma=nan"), &["algo.gamma", "finite"]),
        (format!("{train} --set algo.gamma=2"), &["gamma"]),
        (format!("{train} --set algo.n_envs=99999999"), &["algo.n_envs"]),
        (format!("{train} --set algo.hidden=[99999999]"), &["hidden"]),
        (format!("{train} --set algo.gamma"), &["KEY=VALUE"]),
        (format!("{train} --set algo=3"), &["algo"]),
        (format!("{train} --steps 0"), &["steps"]),
        (format!("{train} --checkpoint-every soon"), &["checkpoint_every", "soon"]),
        (format!("{train} --validate-every 5m"), &["validate_every", "count of steps"]),
        (format!("{train} --config absent.toml"), &["absent.toml"]),
        (format!("{train} --config broken.toml"), &["broken.toml:3"]),
        (format!("{train} --config newer.toml"), &["newer.toml", "version 2"]),
        (format!("{train} --config typo.toml"), &["did you mean `algo`"]),
        ("train --env pendulum --algo dqn".to_owned(), &["discrete"]),
        ("train --resume nowhere".to_owned(), &["nowhere"]),
        ("eval nowhere".to_owned(), &["nowhere"]),
        ("eval --env grid-ieee13 --policy drop".to_owned(), &["did you mean `droop`"]),
        ("eval --env cartpole --policy random --episodes 0".to_owned(), &["episodes"]),
        ("describe ieee34".to_owned(), &["did you mean `grid-ieee34`"]),
    ] {
        sandbox.refuses(&args, words);
    }
    assert!(!sandbox.path("runs").exists());
}

#[test]
fn rollout_plays_a_file_of_actions_to_its_end() {
    let sandbox = Sandbox::new();
    sandbox.write("moves.jsonl", "\u{feff}1\r\n\r\n[0]\r\n1.0");
    let lines =
        sandbox.lines("rollout --env cartpole --actions moves.jsonl --set env.start=[0,0,0,0]");
    assert_eq!(lines.iter().map(|line| line["step"].clone()).collect::<Vec<_>>(), [0, 1, 2, 3]);
    assert_eq!(
        (&lines[1]["terms"], &lines[1]["terminated"]),
        (&json!({ "reward": 1.0 }), &json!(false))
    );
    // One push of 10 N for 0.02 s, from rest.
    assert!((lines[1]["observation"][1].as_f64().unwrap() - 0.195_121_95).abs() < 1e-6);
    for (line, cause) in [("2", "from 0 to 1"), ("[0, 1]", "takes 1"), ("left", "`left`")] {
        sandbox.write("moves.jsonl", format!("0\n{line}\n"));
        sandbox.refuses("rollout --env cartpole --actions moves.jsonl", &["moves.jsonl:2", cause]);
    }
    sandbox.write("moves.jsonl", "\n");
    sandbox.refuses("rollout --env cartpole --actions moves.jsonl", &["moves.jsonl", "no action"]);
}

#[test]
fn a_closed_pipe_is_no_error() {
    let sandbox = Sandbox::new();
    for args in [
        "list",
        "describe grid-ieee123",
        "rollout --env grid-ieee13 --policy none",
        "completions bash",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = sandbox
            .command(&format!("{args} --quiet"))
            .stdout(writer)
            .stderr(Stdio::piped())
            .output()
            .unwrap();
        assert_eq!(
            (output.status.code(), String::from_utf8_lossy(&output.stderr)),
            (Some(0), "".into()),
            "{args}"
        );
    }
}

#[test]
fn every_command_has_examples_and_completes() {
    let sandbox = Sandbox::new();
    let (help, script) = (sandbox.ok("--help"), sandbox.ok("completions fish"));
    let listed = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    let names = listed
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| line.split_whitespace().next());
    for name in names.filter(|name| *name != "help") {
        assert!(sandbox.ok(&format!("{name} --help")).contains("Example"), "{name}");
        assert!(script.contains(&format!("-a \"{name}\"")), "{name}");
    }
}

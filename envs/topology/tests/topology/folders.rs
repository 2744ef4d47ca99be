//! Grid2Op folders: as people save them, with features that are not modelled, and broken.

use std::io::Write;

use rlgrid_core::random::{RngExt, stream};
use rlgrid_core::{Episode, ErrorKind, Split, Status, TaskConfig};
use serde_json::{Value, json};

use crate::common::*;

const LOAD_P: &str = "chronics/00/load_p.csv";
const LAST_KEY: &str = "\"thermal_limits\"";

fn packed(bytes: &[u8]) -> Vec<u8> {
    let mut packer = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap()
}

impl Folder {
    fn remove(&self, name: &str) {
        std::fs::remove_file(self.path(name)).unwrap();
    }

    /// Replaces the plain loads with a compressed file.
    fn loads_bz2(&self, content: Vec<u8>) {
        self.remove(LOAD_P);
        self.write(&format!("{LOAD_P}.bz2"), content);
    }

    fn add_table(&self, name: &str, row: Value) {
        let (columns, cells): (Vec<_>, Vec<_>) = row.as_object().unwrap().iter().unzip();
        let mut grid: Value = serde_json::from_str(&self.read("grid.json")).unwrap();
        let table = json!({ "columns": columns, "index": [0], "data": [cells] });
        grid["_object"][name] = json!({ "_object": table.to_string() });
        self.write("grid.json", grid.to_string());
    }

    fn add_setting(&self, setting: &str) {
        self.replace("config.py", LAST_KEY, &format!("{setting},\n{LAST_KEY}"));
    }
}

#[test]
fn other_spellings_give_the_same_flows() {
    let changes: [fn(&Folder); 8] = [
        |f| f.series("load_p", "load_4_2;load_0_0;load_3_1", |_| "6.5;8;7"),
        |f| f.series("load_p", "\u{feff},\"load_0_0\",load_3_1,load_4_2\r", |_| "0,8,7,6.5\r"),
        |f| f.series("load_p", Folder::LOADS, |_| "8,0;7,0;6,5"),
        |f| f.loads_bz2(packed(f.read(LOAD_P).as_bytes())),
        |f| f.loads_bz2(f.read(LOAD_P).as_bytes().chunks(50).flat_map(packed).collect()),
        |f| f.remove("chronics/00/prod_v.csv"),
        |f| {
            f.replace(LOAD_P, "load_3_1", "town");
            f.add_setting("'names_chronics_to_grid': {'loads': {'town': 'load_3_1'}}");
        },
        |f| {
            f.remove("config.py");
            f.write("config.json", r#"{"thermal_limits": null, "reward_class": "L2RPNReward"}"#);
        },
    ];
    let clean = Folder::new().open().unwrap().get("rho");
    for (nth, change) in changes.iter().enumerate() {
        let folder = Folder::new();
        change(&folder);
        assert_close(&folder.open().unwrap().get("rho"), &clean, 1e-12, &format!("change {nth}"));
    }
}

#[test]
fn a_broken_folder_gets_the_file_and_the_cause() {
    type Case = (fn(&Folder), &'static [&'static str]);
    let cases: [Case; 22] = [
        (|f| f.remove("grid.json"), &["has no grid.json"]),
        (|f| f.write("grid.json", &f.read("grid.json")[..900]), &["grid.json", "EOF"]),
        (|f| f.write("grid.json", "[]"), &["grid.json", "not a pandapower network"]),
        (
            |f| f.replace("grid.json", "r_ohm_per_km", "r"),
            &["grid.json", "`line`, row 0", "r_ohm_per_km"],
        ),
        (|f| f.add_table("sgen", json!({ "bus": 0 })), &["grid.json", "`sgen`", "not modelled"]),
        (|f| f.add_table("load", json!({ "bus": 9 })), &["grid.json", "no such bus"]),
        (
            |f| f.add_table("load", json!({ "bus": 0, "scaling": 2 })),
            &["grid.json", "`scaling` is 2"],
        ),
        (|f| f.remove("config.py"), &["neither config.py nor config.json"]),
        (
            |f| f.replace("config.py", "[600.0,", "2 * [600.0,"),
            &["config.py, line 14", "thermal_limits", "literal"],
        ),
        (
            |f| f.replace("config.py", "[600.0,", "["),
            &["config.py, line 14", "7 limits for 8 lines"],
        ),
        (
            |f| f.replace("parameters.json", ": 12", ": -1"),
            &["parameters.json", "NB_TIMESTEP_RECONNECTION"],
        ),
        (|f| f.replace("prods_charac.csv", "gen_1_1", "other"), &["prods_charac.csv", "`gen_1_1`"]),
        (|f| f.replace(LOAD_P, "7.0", "seven"), &["load_p.csv, line 2", "seven"]),
        (|f| f.replace(LOAD_P, ";6.5", ""), &["load_p.csv, line 2", "load_4_2"]),
        (|f| f.replace(LOAD_P, "load_3_1", "load_3_7"), &["load_p.csv", "did you mean `load_3_1`"]),
        (
            |f| f.series("load_p", "load_0_0;load_3_1", |_| "1;2"),
            &["load_p.csv", "no column for load `load_4_2`"],
        ),
        (
            |f| f.replace(LOAD_P, "8.0;7.0;6.5\n", ""),
            &["load_q.csv", "12 rows", "load_p.csv has 11"],
        ),
        (
            |f| f.loads_bz2(packed(f.read(LOAD_P).as_bytes())[..40].to_vec()),
            &["load_p.csv.bz2", "not a whole bzip2"],
        ),
        (
            |f| f.write("chronics/00/hazards.csv.gz", ""),
            &["hazards.csv.gz", "only .csv and .csv.bz2"],
        ),
        (|f| f.write("chronics/00/time_interval.info", "soon"), &["time_interval.info", "00:05"]),
        (
            |f| f.series("prod_v", "gen_0_0;gen_1_1", |_| "1.02;1.02"),
            &["chronic `00`", "voltages in kV"],
        ),
        (|f| std::fs::remove_dir_all(f.path("chronics/00")).unwrap(), &["has no chronic folders"]),
    ];
    for (fault, words) in cases {
        let folder = Folder::new();
        fault(&folder);
        let error = folder.open().err().unwrap_or_else(|| panic!("{words:?}"));
        assert_eq!(error.kind(), ErrorKind::Input);
        assert!(words.iter().all(|word| error.to_string().contains(word)), "{words:?}: {error}");
    }
}

#[test]
fn what_is_not_modelled_is_named() {
    let folder = Folder::new();
    folder.add_table("storage", json!({ "bus": 2 }));
    folder.add_setting("'opponent_class': RandomLineOpponent, 'other_rewards': make()");
    folder.write(
        "difficulty_levels.json",
        r#"{"2": {}, "10": {"ENV_DC": true, "NB_TIMESTEP_COOLDOWN_SUB": 7.0}}"#,
    );
    let play = folder.open().unwrap();
    let warnings = play.0.spec().env.warnings.join("\n");
    for words in ["storage", "opponent", "`other_rewards` is not a literal", "ENV_DC"] {
        assert!(warnings.contains(words), "{words}: {warnings}");
    }
    assert_eq!((play.get("topo_vect").len(), play.constant("cooldown_sub")), (22, vec![7.0]));
}

#[test]
fn a_transformer_draws_its_iron_loss_and_magnetising_current() {
    let folder = Folder::new();
    let transformer = json!({
        "hv_bus": 1, "lv_bus": 4, "sn_mva": 50, "vn_hv_kv": 100, "vn_lv_kv": 100,
        "vk_percent": 1, "vkr_percent": 0, "pfe_kw": 300, "i0_percent": 1,
    });
    folder.add_table("trafo", transformer);
    folder.replace("config.py", "160.0]", "160.0, 900.0]");
    let mut play = folder.open().unwrap();
    // With its far end alone on a busbar, it draws 0.3 MW and 0.4 MVAr at the rated voltage.
    play.act(&[(4, &[1, 1, 2, 1])], &[]);
    let drawn = [play.get("p_or")[8], play.get("q_or")[8]].map(|power| power / 1.02f64.powi(2));
    assert_close(&drawn, &[0.3, 0.4], 1e-4, "no-load power");
}

#[test]
fn random_maintenance_keeps_to_working_hours_and_the_daily_limit() {
    let folder = Folder::new();
    let rows = [Folder::LOADS].into_iter().chain(["5;5;5"; 24 * 9]).collect::<Vec<_>>().join("\n");
    folder.write(LOAD_P, rows);
    ["load_q", "prod_p", "prod_v"]
        .iter()
        .for_each(|stem| folder.remove(&format!("chronics/00/{stem}.csv")));
    folder.write("chronics/00/start_datetime.info", "2019-01-06 23:00");
    folder.write("chronics/00/time_interval.info", "01:00");
    folder.replace(
        "config.py",
        ": GridStateFromFileWithForecasts",
        ": GridStateFromFileWithForecastsWithMaintenance",
    );
    let meta = json!({
        "maintenance_starting_hour": 9, "maintenance_ending_hour": 17,
        "line_to_maintenance": ["2_3_5", "2_3_6"], "daily_proba_per_month_maintenance": vec![1; 12],
        "max_daily_number_per_month_maintenance": vec![1; 12],
    });
    folder.write("chronics/00/maintenance_meta.json", meta.to_string());
    let mut play = folder.open().unwrap();
    while play.0.play("reconnect").unwrap().status == Status::Running {
        let out = play.get("time_next_maintenance").iter().filter(|&&steps| steps == 0.0).count();
        let working =
            play.one("day_of_week") < 5.0 && (9.0..17.0).contains(&play.one("hour_of_day"));
        assert_eq!(out, usize::from(working && play.one("day") < 15.0));
    }
    assert_eq!(play.one("rows_left"), 0.0);
}

#[test]
fn chronics_are_read_only_when_they_are_played() {
    let folder = Folder::new();
    folder.write("chronics/01/load_p.csv", "broken");
    let mut settings = folder.settings();
    (settings["evaluation"], settings["split"]) =
        ("hardest".into(), json!({ "train": [0], "test": [0, 1] }));
    let mut play = Play::of(&TaskConfig::with("topology", settings)).unwrap();
    let message = play.0.reset(Episode::held_out(Split::Test, 1)).unwrap_err().to_string();
    assert!(message.contains("01/load_p.csv"), "{message}");
}

#[test]
fn mangled_files_give_an_input_error_or_a_finite_game() {
    let pieces = [
        "",
        "0",
        "-1",
        "1e308",
        "1e-320",
        "99999999999",
        "null",
        "[",
        "{",
        "}",
        ")",
        "\"",
        "'''",
        "\\",
        ";",
        ",",
        "\n",
        "é",
        "#",
        "=",
    ];
    let (folder, mut rng) = (Folder::new(), stream(0, "mangling", 0));
    let mut played = 0;
    for name in [
        "grid.json",
        "config.py",
        "parameters.json",
        "prods_charac.csv",
        "grid_layout.json",
        LOAD_P,
    ] {
        let clean = folder.read(name).into_bytes();
        for _ in 0..150 {
            let mut bytes = clean.clone();
            let digits: Vec<usize> =
                (0..bytes.len()).filter(|&at| bytes[at].is_ascii_digit()).collect();
            let at = if rng.random() {
                digits[rng.random_range(0..digits.len())]
            } else {
                rng.random_range(0..bytes.len())
            };
            let end = (at + rng.random_range(0..4)).min(bytes.len());
            bytes.splice(at..end, pieces[rng.random_range(0..pieces.len())].bytes());
            folder.write(name, &bytes);
            match folder.open() {
                Ok(mut play) => {
                    play.finish("greedy", 0);
                    assert!(!play.0.render().unwrap().unwrap().contains("NaN"));
                    played += 1;
                }
                Err(error) => assert_eq!(error.kind(), ErrorKind::Input, "{error}"),
            }
        }
        folder.write(name, clean);
    }
    assert!(played > 100, "{played}");
}

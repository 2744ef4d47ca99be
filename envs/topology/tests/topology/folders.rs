//! Grid2Op folders: as people save them, with all that Grid2Op reads in them, and broken.

use std::fs::File;
use std::io::Write;

use rlgrid_core::random::{RngExt, stream};
use rlgrid_core::{Episode, ErrorKind, Split, Status, TaskConfig};
use serde_json::{Value, json};

use crate::common::*;

const LOAD_P: &str = "chronics/00/load_p.csv";

fn packed(bytes: &[u8]) -> Vec<u8> {
    let mut packer = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap()
}

impl Folder {
    /// Replaces the plain loads with a compressed file.
    fn loads_bz2(&self, content: Vec<u8>) {
        self.remove(LOAD_P);
        self.write(&format!("{LOAD_P}.bz2"), content);
    }

    /// Replaces the plain loads with what `pack` writes of them to a file with this ending.
    fn pack_loads(&self, ending: &str, pack: impl FnOnce(File, &[u8]) -> std::io::Result<()>) {
        let file = File::create(self.path(format!("chronics/00/load_p.{ending}"))).unwrap();
        pack(file, self.read(LOAD_P).as_bytes()).unwrap();
        self.remove(LOAD_P);
    }
}

#[test]
fn other_spellings_give_the_same_flows() {
    let changes: [fn(&Folder); 17] = [
        |f| {
            f.pack_loads("csv.xz", |file, text| {
                liblzma::write::XzEncoder::new(file, 1).write_all(text)
            })
        },
        |f| {
            f.pack_loads("csv.gzip", |file, text| {
                flate2::write::GzEncoder::new(file, Default::default()).write_all(text)
            })
        },
        |f| {
            f.pack_loads("zip", |file, text| {
                let mut archive = zip::ZipWriter::new(file);
                archive.start_file("load_p.csv", Default::default())?;
                archive.write_all(text)
            });
        },
        |f| f.add_table("ext_grid", json!({ "bus": 3, "vm_pu": 1.1, "in_service": false })),
        |f| f.add_table("ext_grid", json!({ "bus": 1, "vm_pu": 1.02 })),
        |f| {
            f.add_table("gen", json!({ "name": "wind farm", "bus": 0, "slack": false }));
            f.add_table("ext_grid", json!({ "name": "Grid Connection", "bus": 1, "vm_pu": 1.02 }));
        },
        |f| {
            f.add_table("sgen", json!({ "bus": 3, "p_mw": 4, "q_mvar": 1, "scaling": 0.5 }));
            f.series("load_p", Folder::LOADS, |_| "8.0;9.0;6.5");
            f.series("load_q", Folder::LOADS, |_| "5.5;5.5;4.5");
        },
        |f| {
            f.add_table("sgen", json!({ "bus": 3, "p_mw": 4, "in_service": false }));
            f.add_table("ward", json!({ "bus": 3, "in_service": false }));
            f.add_table("switch", json!({ "bus": 0, "element": 0, "et": "l", "closed": true }));
        },
        |f| {
            std::fs::rename(f.path("chronics/00"), f.path("only")).unwrap();
            std::fs::rename(f.path("only"), f.path("chronics")).unwrap();
            f.replace("config.py", ": Multifolder", ": GridStateFromFileWithForecasts");
        },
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
        assert_close(&folder.open().unwrap().get("rho"), &clean, 1e-9, &format!("change {nth}"));
    }
}

#[test]
fn a_broken_folder_gets_the_file_and_the_cause() {
    type Case = (fn(&Folder), &'static [&'static str]);
    let cases: [Case; 41] = [
        (|f| f.write("parameters.json", r#"{"ENV_DC": "True"}"#), &["parameters.json", "ENV_DC"]),
        (
            |f| f.write("parameters.json", r#"{"IGNORE_MIN_UP_DOWN_TIME": 0}"#),
            &["IGNORE_MIN_UP_DOWN_TIME"],
        ),
        (
            |f| f.write("parameters.json", r#"{"NO_OVERFLOW_DISCONNECTION": "yes"}"#),
            &["true or false"],
        ),
        (
            |f| f.write("difficulty_levels.json", r#"{"easy": {}}"#),
            &["difficulty_levels.json", "level"],
        ),
        (
            |f| f.add_setting("'observation_class': NoisyObservation"),
            &["line 14", "NoisyObservation"],
        ),
        (|f| f.add_setting("'voltagecontroler_class': Mine"), &["voltagecontroler_class", "Mine"]),
        (|f| f.add_setting("'gamerules_class': Mine"), &["gamerules_class", "Mine"]),
        (|f| f.add_setting("'action_class': Mine"), &["action_class", "Mine"]),
        (|f| f.add_setting("'reward_class': GameplayReward"), &["reward", "GameplayReward"]),
        (
            |f| f.add_setting("'chronics_class': ChangeNothing"),
            &["chronics_class", "ChangeNothing"],
        ),
        (|f| f.add_setting("'chronics_class': None"), &["chronics_class"]),
        (|f| f.add_setting("'data_feeding_kwargs': {'filter_func': keep}"), &["filter_func"]),
        (|f| f.add_opponent("Mine", "{}"), &["opponent_class", "Mine", "env.opponent=off"]),
        (|f| f.add_table("storage", json!({ "bus": 2 })), &["storage_units_charac.csv"]),
        (|f| f.add_table("ext_grid", json!({ "bus": 3 })), &["ext_grid", "second slack"]),
        (
            |f| f.add_table("switch", json!({ "et": "l", "closed": false })),
            &["switch", "not modelled"],
        ),
        (
            |f| f.write("chronics/00/init_state.json", r#"{"redispatch": [[0, 1]]}"#),
            &["init_state.json", "redispatch"],
        ),
        (
            |f| f.write("grid.json", format!("[{}0]", "0,".repeat(4_000_000))),
            &["grid.json", "4000000 values"],
        ),
        (|f| f.replace("prods_charac.csv", ",70,", ",,"), &["prods_charac.csv", "marginal_cost"]),
        (|f| f.remove("grid.json"), &["has no grid.json"]),
        (|f| f.write("grid.json", &f.read("grid.json")[..900]), &["grid.json", "EOF"]),
        (|f| f.write("grid.json", "[]"), &["grid.json", "not a pandapower network"]),
        (
            |f| f.replace("grid.json", "r_ohm_per_km", "r"),
            &["grid.json", "`line`, row 0", "r_ohm_per_km"],
        ),
        (|f| f.add_table("ward", json!({ "bus": 0 })), &["grid.json", "`ward`", "not modelled"]),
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
            &["hazards.csv.gz", "only the endings .csv, .csv.bz2"],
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
fn parameters_are_read_as_grid2op_reads_them() {
    let folder = Folder::new();
    let hardest = json!({
        "NB_TIMESTEP_LINE_STATUS_REMODIF": "2", "NB_TIMESTEP_TOPOLOGY_REMODIF": 3,
        "NB_TIMESTEP_COOLDOWN_SUB": 7.0, "NO_OVERFLOW_DISCONNECTION": "True", "ENV_DC": "False",
    });
    folder.write("difficulty_levels.json", json!({ "2": {}, "10": hardest, "x": {} }).to_string());
    folder.replace("config.py", "[600.0,", "[6.0,");
    let mut play = folder.open().unwrap();
    assert_eq!([play.constant("cooldown_line"), play.constant("cooldown_sub")], [[2.0], [7.0]]);
    play.idle();
    assert!(play.one("rho") > 2.0);
}

#[test]
fn the_class_of_the_chronics_decides_which_files_play() {
    for (class, open, expects_more) in [
        ("GridStateFromFile", 2, false),
        ("GridStateFromFileWithForecastsWithoutMaintenance", 0, true),
    ] {
        let folder = Folder::new();
        folder.series("maintenance", "2_3_5", |row| if row == 2 { "1" } else { "0" });
        folder.series("hazards", "0_3_2", |row| if row == 2 { "1" } else { "0" });
        folder.series("load_p_forecasted", Folder::LOADS, |_| "9;9;9");
        folder.add_setting(&format!(
            "'data_feeding_kwargs': {{'gridvalueClass': {class}, 'max_iter': 2}}"
        ));
        let mut play = folder.open().unwrap();
        let expected = simulated(&folder.settings(), &play.action(&[], &[]));
        assert_eq!(expected("load_p") != play.get("load_p"), expects_more);
        assert_eq!([play.idle().status, play.idle().status], [Status::Running, Status::Truncated]);
        assert_eq!(play.get("line_status").iter().filter(|&&status| status == 0.0).count(), open);
    }
}

#[test]
fn the_action_class_decides_which_orders_count() {
    let folder = Folder::new();
    folder.add_setting("'action_class': PowerlineSetAction");
    let mut play = folder.open().unwrap();
    play.act(&[(0, &[1, 2, 2, 2, 1, 2])], &[(6, -1)]);
    assert_eq!(play.one("topology_distance"), 1.0);
    let unitary = Play::of(&TaskConfig::with("topology", json!({ "data": folder.path("") })));
    assert!(unitary.err().unwrap().to_string().contains("PowerlineSetAction"));
}

#[test]
fn an_initial_state_shows_at_the_reset_and_starts_no_cooldown() {
    let folder = Folder::new();
    let state = json!({ "set_bus": { "substations_id": [[0, [1, 2, 2, 2, 1, 2]]] }, "set_line_status": [["2_3_6", -1]] });
    folder.write("chronics/00/init_state.json", state.to_string());
    let (mut play, mut ordered) = (folder.open().unwrap(), Folder::new().open().unwrap());
    ordered.act(&[(0, &[1, 2, 2, 2, 1, 2])], &[(6, -1)]);
    assert_close(&play.get("rho"), &ordered.get("rho"), 1e-7, "rho");
    play.act(&[(0, &[1; 6])], &[(6, 1)]);
    assert_eq!(play.get("topo_vect"), [1.0; 21]);
}

#[test]
fn nothing_is_scored_without_the_generators_costs() {
    let folder = Folder::new();
    folder.remove("prods_charac.csv");
    let mut play = folder.open().unwrap();
    while play.idle().status == Status::Running {}
    assert!(play.0.record().unwrap_err().to_string().contains("prods_charac.csv"));
}

#[test]
fn transformers_have_their_taps_shifts_and_signs() {
    // The transformer alone feeds a load, so a shift turns its voltage and changes no flow.
    let far_end = |cells: Value, physics: &str| {
        let folder = Folder::new();
        let mut transformer = json!({
            "hv_bus": 1, "lv_bus": 4, "sn_mva": 50, "vn_hv_kv": 100, "vn_lv_kv": 100, "vk_percent": 5,
            "tap_side": "hv", "tap_neutral": 0, "tap_pos": 0, "tap_step_percent": 2,
        });
        transformer.as_object_mut().unwrap().extend(cells.as_object().unwrap().clone());
        folder.add_table("trafo", transformer);
        folder.replace("config.py", "160.0]", "160.0, 900.0]");
        let state = json!({ "set_bus": { "substations_id": [[4, [1, 1, 2, 2]]] } });
        folder.write("chronics/00/init_state.json", state.to_string());
        let play = folder.play(json!({ "physics": physics }));
        [play.get("v_ex")[8], play.get("theta_ex")[8], play.get("q_or")[8]]
    };
    let lightsim = |cells| far_end(cells, "lightsim2grid");
    let [kv, angle, mvar] = lightsim(json!({}));
    for (cells, turn) in [
        (json!({ "shift_degree": 150 }), 150.0),
        (json!({ "tap_pos": 3, "tap_changer_type": null }), 0.0),
        (
            json!({ "tap_pos": 3, "tap_phase_shifter": true, "tap_step_percent": 0, "tap_step_degree": 2 }),
            6.0,
        ),
    ] {
        assert_close(&lightsim(cells), &[kv, angle - turn, mvar], 1e-6, "shifted");
    }
    let tapped = lightsim(json!({ "tap_pos": 3 }));
    assert_eq!(tapped, lightsim(json!({ "tap_pos": 3, "tap_changer_type": "Ratio" })));
    assert_close(&tapped[..1], &[kv / 1.06], 0.1, "tapped");
    let [capacitive, inductive] =
        ["lightsim2grid", "pandapower"].map(|p| far_end(json!({ "i0_percent": -2 }), p)[2]);
    assert_close(&[capacitive - mvar, inductive - mvar], &[-1.04, 1.04], 0.03, "magnetising");
}

#[test]
fn simulations_use_the_forecast_grid() {
    let (folder, other) = (Folder::new(), Folder::new());
    other.replace("grid.json", "2.568", "5.0");
    folder.write("grid_forecast.json", other.read("grid.json"));
    let play = folder.open().unwrap();
    let expected = simulated(&folder.settings(), &play.action(&[], &[]));
    assert_close(&expected("rho"), &other.open().unwrap().get("rho"), 1e-7, "forecast");
    assert_eq!(play.get("rho"), Folder::new().open().unwrap().get("rho"));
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
    // Grid2Op takes row 0 for the start of Monday, though its clock shows 1:00.
    folder.write("chronics/00/start_datetime.info", "2019-01-07 00:00");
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
            play.one("day_of_week") < 5.0 && (10.0..18.0).contains(&play.one("hour_of_day"));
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

#[test]
fn what_would_fill_the_memory_is_refused() {
    let meshed = Folder::new();
    let mut grid: Value = serde_json::from_str(&meshed.read("grid.json")).unwrap();
    let table = |columns: Value, data: Vec<Value>| {
        let index: Vec<_> = (0..data.len()).collect();
        json!({ "_object": json!({ "columns": columns, "index": index, "data": data }).to_string() })
    };
    let mut rng = stream(0, "mesh", 0);
    let lines =
        (0..4000).map(|nth| json!([nth % 400, (nth + rng.random_range(1..400)) % 400, 1, 1, 1, 1]));
    let columns =
        json!(["from_bus", "to_bus", "length_km", "r_ohm_per_km", "x_ohm_per_km", "max_i_ka"]);
    grid["_object"]["line"] = table(columns, lines.collect());
    grid["_object"]["bus"] = table(json!(["vn_kv"]), vec![json!([100]); 400]);
    meshed.write("grid.json", grid.to_string());
    meshed.replace("config.py", "\"thermal_limits\"", "\"unused\"");
    assert!(meshed.open().err().unwrap().to_string().contains("too densely meshed"));

    let repeated = Folder::new();
    let text = format!(
        "a = '{}'\nb = [{}]\nc = [{}]\n",
        "x".repeat(1 << 20),
        "a,".repeat(200),
        "b,".repeat(200)
    );
    repeated.add_setting("'names_chronics_to_grid': c");
    repeated.write("config.py", text + &repeated.read("config.py"));
    assert!(repeated.open().err().unwrap().to_string().contains("names_chronics_to_grid"));
}

//! Under a memory cap, a Grid2Op folder just inside each limit plays, and one past it is refused.

use std::fs;

use serde_json::{Value, json};

use crate::common::Sandbox;

const MIB: usize = 1 << 20;
const CONFIG: &str = "config = {'chronics_class': Multifolder, 'grid_value_class': GridStateFromFileWithForecasts}\n";

/// Case5 with one chronic of two rows, and the thermal limits of `grid.json`.
struct Folder(Sandbox);

impl Folder {
    fn new() -> Self {
        let sandbox = Sandbox::with_memory(4000);
        sandbox.ok("chronics --env topology-case5 --count 1 --set env.generator.days=1 --out env");
        fs::remove_dir_all(sandbox.path("env/chronics")).unwrap();
        sandbox.write("env/config.py", CONFIG);
        let folder = Self(sandbox);
        folder.write_loads(3, 2, "1");
        folder
    }

    fn write_loads(&self, columns: usize, rows: usize, cell: &str) {
        self.write_series("load_p", &self.names("load")[..columns], rows, cell);
    }

    fn write_series(&self, stem: &str, names: &[String], rows: usize, cell: &str) {
        let row = format!("\n{}", vec![cell; names.len()].join(";"));
        self.0.write(&format!("env/chronics/0/{stem}.csv"), names.join(";") + &row.repeat(rows));
    }

    fn grid_and_table(&self, name: &str) -> (Value, Value) {
        let grid: Value = serde_json::from_str(&self.0.read("env/grid.json")).unwrap();
        let table = serde_json::from_str(grid["_object"][name]["_object"].as_str().unwrap());
        (grid, table.unwrap())
    }

    fn names(&self, table: &str) -> Vec<String> {
        let (_, table) = self.grid_and_table(table);
        let rows = table["data"].as_array().unwrap().iter();
        rows.map(|row| row[column(&table, "name")].as_str().unwrap().to_owned()).collect()
    }

    /// Adds copies of a table's first row, each with these cells changed.
    fn add_rows(&self, name: &str, changes: impl IntoIterator<Item = Value>) {
        let (mut grid, mut table) = self.grid_and_table(name);
        for cells in changes {
            let (mut row, id) = (table["data"][0].clone(), table["data"].as_array().unwrap().len());
            row[column(&table, "name")] = json!(format!("{name}{id}"));
            for (key, cell) in cells.as_object().unwrap() {
                row[column(&table, key)] = cell.clone();
            }
            table["data"].as_array_mut().unwrap().push(row);
            table["index"].as_array_mut().unwrap().push(json!(id));
        }
        grid["_object"][name]["_object"] = json!(table.to_string());
        self.0.write("env/grid.json", grid.to_string());
    }

    fn add_lines(&self, ends: impl IntoIterator<Item = (usize, usize)>) {
        let line = |(from, to)| json!({ "from_bus": from, "to_bus": to, "c_nf_per_km": 0 });
        self.add_rows("line", ends.into_iter().map(line));
    }

    /// Adds substations that hang from the first five in a tree.
    fn add_substations(&self, ids: std::ops::Range<usize>) {
        self.add_rows("bus", ids.clone().map(|_| json!({})));
        self.add_lines(ids.map(|id| (id / 2, id)));
    }

    fn pad(&self, file: &str, bytes: usize) {
        let text = self.0.read(file);
        self.0.write(file, text.clone() + &" ".repeat(bytes - text.len()));
    }

    /// Plays a step, and gives the error if that is refused.
    fn play(&self, settings: &str) -> Option<String> {
        let rollout = "rollout --env topology --set env.data=env --set env.chronic=0 --reward loss";
        let args = format!("{rollout} --policy do-nothing --steps 1 {settings}");
        let output = self.0.command(&args).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        assert!(matches!(output.status.code(), Some(0 | 2)), "{stderr}");
        (!output.status.success()).then_some(stderr)
    }

    #[track_caller]
    fn plays(&self, settings: &str) {
        assert_eq!(self.play(settings), None);
    }

    #[track_caller]
    fn is_refused(&self, settings: &str, cause: &str) {
        let error = self.play(settings).expect("it plays");
        assert!(error.contains(cause), "{error}");
    }
}

fn column(table: &Value, name: &str) -> usize {
    table["columns"].as_array().unwrap().iter().position(|column| column == name).unwrap()
}

#[test]
fn substations() {
    let folder = Folder::new();
    folder.add_substations(5..2000);
    folder.plays("");
    folder.add_substations(2000..2001);
    folder.is_refused("", "limit of 2000");
}

#[test]
fn elements_and_unitary_actions() {
    let folder = Folder::new();
    // Substation 0 has six elements.
    folder.add_lines([(0, 1); 54]);
    folder.plays("--set env.max_actions_per_substation=524000");
    folder.is_refused("--set env.max_actions_per_substation=524300", "1048576");
    folder.add_lines([(0, 1)]);
    folder.is_refused("", "from 1 to 60");
}

#[test]
fn nesting_and_history() {
    let folder = Folder::new();
    folder.plays("--obs graph --set obs.history=288");
    folder.is_refused("--obs graph --set obs.history=289", "288");
    let config = |depth| format!("x = {}{}\n{CONFIG}", "[".repeat(depth), "]".repeat(depth));
    folder.0.write("env/config.py", config(32));
    folder.plays("");
    folder.0.write("env/config.py", config(33));
    folder.is_refused("", "deeper than 32");
}

#[test]
#[ignore = "slow"]
fn at_the_limit_of_each_file_size() {
    let listed = "--set env.actions=listed --set env.action_list=list.json";
    for (file, mib) in [("env/grid.json", 32), ("list.json", 32), ("env/config.py", 4)] {
        let folder = Folder::new();
        folder.0.write("list.json", "[{}]");
        folder.pad(file, mib * MIB);
        folder.plays(listed);
        folder.pad(file, mib * MIB + 1);
        folder.is_refused(listed, &format!("{mib} MiB"));
    }
}

#[test]
#[ignore = "slow"]
fn at_the_limit_of_listed_actions() {
    let folder = Folder::new();
    let listed = "--set env.actions=listed --set env.action_list=list.json";
    let list = |actions: usize| format!("[{}{{}}]", "{},".repeat(actions - 1));
    folder.0.write("list.json", list(2_000_000));
    folder.plays(listed);
    folder.0.write("list.json", list(2_000_001));
    folder.is_refused(listed, "4000000 values");
}

#[test]
#[ignore = "slow"]
fn at_the_limit_of_a_table_and_of_meshing() {
    let folder = Folder::new();
    folder.add_substations(5..2000);
    let missing = 20_000 - folder.names("line").len();
    folder.add_lines((5..2000).cycle().take(missing).map(|id| (id / 2, id)));
    folder.plays("");
    folder.add_lines([(0, 1)]);
    folder.is_refused("", "20000 rows");

    let meshed = |count: usize| {
        let folder = Folder::new();
        folder.add_substations(5..count);
        let chords = (5..count).flat_map(|at| (1..20).map(move |nth| (at, at + nth * nth * 7)));
        let chords = chords.map(|(from, to)| (from, 5 + (to - 5) % (count - 5)));
        folder.add_lines(chords.filter(|(from, to)| from != to));
        folder
    };
    meshed(112).plays("");
    meshed(400).is_refused("", "4000000 eliminations");
}

#[test]
#[ignore = "slow"]
fn at_the_limit_of_chronics() {
    let folder = Folder::new();
    let link = |id| std::os::unix::fs::symlink("0", folder.0.path(format!("env/chronics/{id}")));
    (1..100_000).try_for_each(link).unwrap();
    folder.plays("");
    link(100_000).unwrap();
    folder.is_refused("", "100000 chronics");
}

#[test]
#[ignore = "slow"]
fn at_the_limit_of_a_chronic() {
    const ROWS: usize = 2_000_000;
    let folder = Folder::new();
    folder.write_loads(3, ROWS + 1, "1");
    folder.is_refused("", "2000000 rows");

    // Six loads and two generators make 64 million values, and sixteen lines 32 million. The
    // loads' file has 120 million bytes.
    folder.add_rows("load", vec![json!({}); 3]);
    folder.add_lines([(0, 1); 8]);
    folder.write_loads(6, ROWS, "1.0000000");
    folder.write_series("maintenance", &folder.names("line"), ROWS, "0");
    folder.plays("");
    folder.add_lines([(0, 1)]);
    folder.write_series("maintenance", &folder.names("line"), ROWS, "0");
    folder.is_refused("", "32000000 values");
    folder.add_rows("load", [json!({})]);
    folder.write_loads(7, ROWS, "1");
    folder.is_refused("", "64000000 values");
}

#[test]
#[ignore = "slow"]
fn at_the_limit_of_a_shortlist() {
    let folder = Folder::new();
    // Substation 0 then has eighteen elements.
    folder.add_lines([(0, 1); 12]);
    let write = |count: usize| {
        let layout =
            |at| format!("'0:{}',", format!("{at:018b}").replace('1', "2").replace('0', "1"));
        let layouts: String = (0..count).map(layout).collect();
        folder.0.write("list.toml", format!("env.shortlist = [{layouts}]"));
    };
    write(100_000);
    folder.plays("--config list.toml");
    write(100_001);
    folder.is_refused("--config list.toml", "100000");
}

//! Spellings that must not matter, and damage that must be refused.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rlgrid_feeder::{Circuit, Network, Solver};

use crate::{scripts_folder, solve};

const PLAIN: &str = "\
New Circuit.c basekv=12.47 bus1=a
New Line.l bus1=a bus2=b phases=2 length=2 rmatrix=[0.3 | 0.1 0.3] xmatrix=[0.7 | 0.3 0.7]
New Transformer.t phases=1 buses=[b.1 c.1] kvs=[7.2 0.24] kvas=[50 50] xhl=2
New Load.one phases=1 bus1=c.1 kv=0.24 kw=40 pf=0.9
Set VoltageBases=[12.47 0.416]
CalcVoltageBases
";

fn voltages(circuit: rlgrid_feeder::Result<Circuit>) -> Vec<f64> {
    solve(&circuit.unwrap()).voltages_pu().to_vec()
}

#[test]
fn equivalent_spellings_give_the_same_voltages() {
    let expected = voltages(Circuit::parse(PLAIN));
    for (plain, other) in [
        (" kw=40 ", ", kw = 40,\t"),
        ("kw=40", "kw=(80 2 /)"),
        ("kw=40", "kw={1600 sqrt}"),
        ("kv=0.24 kw=40 pf=0.9", "kv=0.24 40 0.9"),
        ("kw=40 pf=0.9", "kw=1 pf=0.9\nLoad.one.kw=40"),
        ("kw=40 pf=0.9", "kw=1 pf=0.9\nEdit load.one kw=40"),
        (" pf=0.9", " ! pf=0.1\n// pf=0.2\n/* pf=0.3\n*/\nmore pf=0.9"),
        ("[7.2 0.24]", "(7.2, 0.24)"),
        ("[7.2 0.24]", "\"7.2 0.24\""),
        ("[7.2 0.24]", "'7.2 0.24'"),
        ("kvs=[7.2 0.24]", "\n~ wdg=1 kv=7.2\n~ wdg=2 kv=0.24"),
        ("length=2", "len=2"),
        ("New Line.l", "new object=LINE.L"),
        ("CalcVoltageBases", "calcv\nSolve\nShow Voltages\nNew Monitor.m line.l 1"),
        ("Set Volt", "New Load.off like=one enabled=no\nSet Volt"),
    ] {
        assert!(PLAIN.contains(plain));
        assert_eq!(voltages(Circuit::parse(&PLAIN.replace(plain, other))), expected, "{other}");
    }
}

#[test]
fn files_from_windows_read_alike() {
    let folder = tempfile::tempdir().unwrap();
    let master = folder.path().join("master.dss");
    std::fs::create_dir(folder.path().join("Parts")).unwrap();
    std::fs::write(&master, "Redirect parts\\FEEDER.DSS\r\n").unwrap();
    let text = format!("! 20 °C\n{PLAIN}").replace('\n', "\r\n");
    let latin = text.chars().map(|c| c as u8).collect();
    let wide = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [latin, wide, format!("\u{feff}{text}").into_bytes()] {
        std::fs::write(folder.path().join("Parts/Feeder.dss"), bytes).unwrap();
        assert_eq!(voltages(Circuit::read(&master)), voltages(Circuit::parse(PLAIN)));
    }
}

#[test]
fn an_ungrounded_winding_of_any_size_gets_its_own_base() {
    for step in 0..200 {
        let kva = 1000.0 * 1.03_f64.powi(step);
        let script = format!(
            "New Circuit.c basekv=230\n\
             New Transformer.t buses=[sourcebus a] conns=[delta delta] kvs=[230 4.8] kva={kva}\n\
             New Transformer.r phases=1 buses=[a.1.2 b.1.2] conns=[d d] kvs=[4.8 4.8] kvas=[2000 2000]\n\
             New Line.j phases=1 bus1=a.2 bus2=b.2 switch=y\n\
             Set VoltageBases=[230 4.8]"
        );
        let base_kv = Circuit::parse(&script).unwrap().bus("a").unwrap().base_kv();
        assert!((base_kv * 3f64.sqrt() - 4.8).abs() < 1e-9, "{kva} kVA: {base_kv} kV");
    }
}

#[test]
fn what_would_change_the_answer_is_refused_with_its_line() {
    for (statement, word) in [
        ("New UPFC.u bus1=c", "upfc"),
        ("New Load.m\u{fffd}hle bus1=c", "UTF-8"),
        ("Load.one.bus1=m\u{fffd}hle", "UTF-8"),
        ("New Laod.x bus1=c", "load"),
        ("Load.one.kw=forty", "forty"),
        ("Load.one.kw=nan", "nan"),
        ("Load.two.kw=1", "two"),
        ("Line.l.linecode=absent", "absent"),
        ("Line.l.phases=1000000", "phases"),
        ("Reduce", "reduce"),
    ] {
        let error = Circuit::parse(&format!("{PLAIN}{statement}")).err().unwrap().to_string();
        assert!(error.contains(":7") && error.contains(word), "{statement}: {error}");
    }
}

#[test]
fn a_damaged_script_is_refused_or_gives_finite_voltages() {
    let odd =
        ["", "0", "-1", "1e308", "1e-308", "99999999999", "[", "(1 0 /)", "é", "\n", "=", "|"];
    let (mut solved, mut refused) = (0, 0);
    for seed in 0..400 {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let file = scripts_folder().join(format!("random-{}.dss", seed % 7));
        let text = std::fs::read_to_string(file).unwrap();
        let mut words: Vec<&str> = text.split_inclusive([' ', '=', '\n']).collect();
        for _ in 0..random.random_range(1..3) {
            let (at, from) = (
                random.random_range(0..words.len()),
                if random.random() { &odd[..] } else { &words },
            );
            words[at] = from.choose(&mut random).unwrap();
        }
        match Circuit::parse(&words.concat()).and_then(|circuit| Network::unsolved(&circuit)) {
            Ok(network) => {
                let mut solver = Solver::new(&network);
                solved += usize::from(solver.solve(1e-8).is_ok());
                assert!(solver.voltages_pu().iter().all(|pu| pu.is_finite()), "seed {seed}");
            }
            Err(_) => refused += 1,
        }
    }
    assert!(solved > 20 && refused > 20, "{solved} solved, {refused} refused");
}

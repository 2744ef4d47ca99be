//! Tables as people save them give the clean file's values, or a message with the cause.

use std::io::Read;

use flate2::Compression;
use flate2::read::GzEncoder;
use rlgrid_core::Result;
use rlgrid_core::random::{RngExt, stream};
use rlgrid_tables::{Row, Text};

fn read(bytes: impl Into<Vec<u8>>) -> Result<Vec<(f64, f64)>> {
    let text = Text::decode("load.csv", bytes.into())?;
    let table = text.table(&["time_s", "kw"])?;
    let (time, power) = (table.column("time_s")?, table.column("kw")?);
    table.rows().map(|row| row.and_then(|r| Ok((r.number(time)?, r.number(power)?)))).collect()
}

fn times(cells: &[&str]) -> Result<Vec<String>> {
    let text = Text::decode("t.csv", format!("when;x\n{}", cells.join(";1\n")).into())?;
    let table = text.table(&["when"])?;
    let when = table.column("when")?;
    table.rows().map(|row| Ok(row?.time(when)?.to_string())).collect()
}

const CLEAN: &str = "time_s,kw\n0,1200.5\n60,-0.25\n";
const VALUES: [(f64, f64); 2] = [(0.0, 1200.5), (60.0, -0.25)];
const SAVED: &[&str] = &[
    CLEAN,
    "\u{feff}time_s,kw\r\n0,1200.5\r\n60,-0.25",
    "time_s,kw\r0,1200.5\r\r60,-0.25\r",
    "Time (s);KW ;\n0;1.200,5;\n;;\n60;-0,25;\n;;\n",
    "sep=;\ntime_s;kw\n0;1\u{a0}200,5\n60;−0,25\n",
    "kw\tnote\ttime_s\n1.2005E+03\t\t0.0\n(0.25)\tx\t6e1\n",
    "\"time_s\", \"kw\"\n\"0\", \"1,200.5\"\n\"60\", \"0.25-\"\n",
    "time_s,kw,note\n0,1200.5,\"two\nlines, \"\"quoted\"\"\"\n60,-0.25,\"stray\n",
    "The kw report,\n,\n# Source: x\nValues,\ntime_s,kw\ns,kW\n0,1200.5\n60,-0.25\nTotal,1200.25\n",
    "```csv\ntime_s,kw\n0 s,1200.5 kW\n  \n６０ s,-0.25 kW\n```\n",
    "# time_s kw\n0 1200.5\n60   -0.25\n",
    "time_s^|^kw\n0^|^1200.5\ntime_s^|^kw\n60^|^-0.25\n",
    "| time_s | kw |\n|---|---|\n| 0 | 1200.5 |\n| 60 | -0.25 |\n",
    "  name time_s     kw\n------ ------ ------\n   é b      0 1200.5\n           60  -0.25\n",
    "time_s,kw\0\n0,1200.5\n60,-0.25\n\x1a",
];

#[test]
fn every_way_of_saving_gives_the_same_values() {
    for saved in SAVED {
        assert_eq!(read(*saved).unwrap_or_else(|e| panic!("{saved:?}: {e}")), VALUES, "{saved:?}");
    }
}

#[test]
fn a_byte_order_mark_gives_the_encoding_and_nothing_is_guessed() {
    let text = "Größe €\n";
    let marked = format!("\u{feff}{text}");
    for bytes in [
        text.into(),
        marked.clone().into_bytes(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ] {
        assert_eq!(Text::decode("x", bytes).unwrap().as_str(), text);
    }
    let windows = Text::decode("x", b"5 \x80\r\n".into()).unwrap();
    assert_eq!(windows.as_str(), "5 \u{fffd}\n");
}

#[test]
fn gzip_is_unpacked_within_the_limit() {
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    let pack = |bytes: &[u8]| {
        let mut packed = Vec::new();
        GzEncoder::new(bytes, Compression::fast()).read_to_end(&mut packed).unwrap();
        packed
    };
    let read = |bytes: &[u8]| {
        std::fs::write(&path, bytes).unwrap();
        Text::read_at_most(&path, 1).map_err(|error| error.to_string())
    };
    let packed = pack(CLEAN.as_bytes());
    assert_eq!(read(&packed.repeat(2)).unwrap().as_str(), CLEAN.repeat(2));
    assert!(read(&packed[..packed.len() - 9]).unwrap_err().contains("gzip"));
    assert!(read(&pack(&[b'0'; 1 << 16]).repeat(17)).unwrap_err().contains("limit of 1 MiB"));
}

#[test]
fn free_text_may_hold_separators_and_line_breaks() {
    let read = |rows: &str| -> Result<Vec<[u64; 2]>> {
        let text = Text::decode("jobs", format!("id|name|cpus|note\n{rows}").into())?;
        let table = text.table(&["id"])?;
        let [id, name, cpus, note] =
            ["id", "name", "cpus", "note"].map(|c| table.column(c).unwrap());
        let values = move |row: &Row| Ok([row.count(id)?, row.count(cpus)?]);
        let free = [name, note];
        let rows = table.rows_with_free_text(&free, |row| values(row).ok());
        rows.map(|row| values(&row?)).collect()
    };
    for name in ["a", "a|b|c", "a\nb", "a|\n\n|b", "\"a"] {
        for note in ["", "x|y", "x\ny", "|"] {
            let rows = read(&format!("1|{name}|4|{note}\n2|b|8|\n"));
            assert_eq!(rows.unwrap(), [[1, 4], [2, 8]], "{name:?}, {note:?}");
        }
    }
    assert!(read("1|a|4|5|x\n").unwrap_err().to_string().contains("in two ways"));
}

#[test]
fn the_rest_of_the_table_settles_a_number_with_two_readings() {
    assert_eq!(read("time_s;kw\n1.200;0,5\n").unwrap(), [(1200.0, 0.5)]);
    assert_eq!(read("time_s;kw\n1.200;0.5\n").unwrap(), [(1.2, 0.5)]);
    assert_eq!(read("time_s,kw\n\"1,200\",0.5\n").unwrap(), [(1200.0, 0.5)]);
    assert_eq!(read("time_s,kw\n1.200,5\n").unwrap(), [(1.2, 5.0)]);
}

#[test]
fn bad_tables_are_refused_with_the_line_and_cause() {
    for (saved, message) in [
        ("", "load.csv is empty"),
        (&"a".repeat(3 << 20), "within the limit"),
        (&"a,".repeat(3 << 20), "within the limit"),
        (&"PK\x03\x04\x14\x08".repeat(3), "save a workbook as CSV"),
        ("title\ntime_s,power\n0,1\n", "line 2: there is no column `kw`; the columns are `time_s`"),
        ("time_s,kw,KW\n0,1,2\n", "two columns are `kw`"),
        ("time_s,kw\n\n0,12,5\n", "line 3: `5` stands beyond the last of the 2 columns"),
        ("time_s;kw\n0;1.234\n", "line 2: `1.234` in column `kw` may have a decimal mark"),
        ("time_s,kw\n0,\"1,234\"\n", "may have a decimal mark"),
        ("time_s,kw,n\n0,1,\"a\nb\"\n1,\n", "line 4: column `kw` is empty"),
        ("time_s,kw\n0,5 MW\n", "has a unit"),
        ("time_s,kw\n0,NaN\n", "is not a number"),
        ("time_s,kw\n0,inf\n", "is not a number"),
        ("time_s,kw\n0,1e999\n", "is too large"),
        ("time_s,kw\n0,about 5\n", "is not a number"),
        ("time_s,kw\n0,1 2\n", "is not a number"),
        ("time_s,kw\n#REF!,5\n", "is not a number"),
        ("time_s,kw\nTotal,5\n0,5\n", "is not a number"),
    ] {
        let error = read(saved).unwrap_err().to_string();
        assert!(error.contains(message), "{saved:?}: {error}");
    }
}

#[test]
fn dates_are_read_in_every_common_spelling() {
    for spelling in [
        "2024-03-15T14:00",
        "2024-03-15 14:00:00.000+01:00",
        "2024/3/15 14:00Z",
        "15.03.2024 14:00 - 15.03.2024 15:00",
        "15.03.24 14:00",
        "15/03/2024 14:00:00 (CET) - 15/03/2024 14:15:00",
        "3/15/2024 2:00 PM",
        "Mar 15, 2024 2:00 PM",
        "15-Mar-24 14:00",
        "15. März 2024 14:00",
        "20240315 14:00",
        "1710511200",
        "1710511200000",
        "45366.5833333",
    ] {
        assert_eq!(times(&[spelling]).unwrap(), ["2024-03-15 14:00"], "{spelling}");
    }
    assert_eq!(times(&["Jan 1, 2019 12:00 AM"]).unwrap(), ["2019-01-01 00:00"]);
    for wrong in ["2023-02-29", "2024-03-15 25:00", "2024-03-15 14:00 XYZ", "soon", "2024031514"] {
        assert!(times(&[wrong]).is_err(), "{wrong}");
    }
}

#[test]
fn the_column_settles_whether_the_day_comes_first() {
    assert_eq!(times(&["01/02/2024", "13/05/2024"]).unwrap()[0], "2024-02-01 00:00");
    assert_eq!(times(&["01/02/2024", "01/03/2024"]).unwrap()[0], "2024-01-02 00:00");
    for unsettled in [&["01/02/2024", "05/07/2024"], &["13/01/2024", "01/13/2024"]] {
        assert!(times(unsettled).unwrap_err().to_string().contains("day or the month first"));
    }
}

#[test]
fn any_number_survives_any_spelling() {
    let mut random = stream(1, "numbers", 0);
    for _ in 0..300 {
        let cents: i64 =
            random.random_range(-999_999_999..999_999_999) >> random.random_range(0..28);
        let (group, mark) =
            [("", '.'), (",", '.'), (".", ','), (" ", ','), ("'", '.')][random.random_range(0..5)];
        let mut whole = (cents.abs() / 100).to_string();
        for at in (1..whole.len()).rev().skip(2).step_by(3) {
            whole.insert_str(at, group);
        }
        let cell =
            format!("{}{whole}{mark}{:02}", if cents < 0 { "-" } else { "" }, cents.abs() % 100);
        let value = read(format!("time_s;kw\n0;{cell}\n")).unwrap()[0].1;
        assert_eq!(value, cents as f64 / 100.0, "{cell}");
    }
}

#[test]
fn damaged_files_give_finite_values_or_an_error_with_the_file() {
    let pieces =
        ["\"", ",", ";", "\n", "\r", "-", " ", "é", "€", "(", ")", "|", "#", "1", ":", "/"];
    let dated = "time_s,kw\n01/02/2024 1:00 PM,1\n2024-01-01T00:00+01:00,1\n";
    let mut random = stream(2, "damage", 0);
    for round in 0..4000 {
        let mut bytes = SAVED.get(round % (SAVED.len() + 3)).unwrap_or(&dated).as_bytes().to_vec();
        for _ in 0..random.random_range(1..5) {
            let at = random.random_range(0..bytes.len());
            let end = bytes.len().min(at + random.random_range(0..3));
            bytes.splice(at..end, pieces[random.random_range(0..pieces.len())].bytes());
        }
        match read(bytes.clone()) {
            Ok(rows) => assert!(rows.iter().all(|(time, kw)| time.is_finite() && kw.is_finite())),
            Err(error) => assert!(error.to_string().starts_with("load.csv"), "{error}"),
        }
        let text = Text::decode("x", bytes).unwrap();
        let table = text.table_without_header(round % 4).unwrap();
        for row in table.rows().flatten() {
            table.columns().for_each(|(column, _)| drop(row.time(column)));
        }
    }
}

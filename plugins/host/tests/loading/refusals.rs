//! Files that are no plugins, and plugins with the slips that their authors make.

use std::fs;
use std::path::{Path, PathBuf};

use rlgrid_core::{EnvEntry, Episode, Result, RewardEntry, TaskConfig};
use rlgrid_plugin_sdk::C_HEADER;

use crate::{assert_refused, build, load};

/// The smallest env. Each test makes one replacement in it.
const SMALLEST: &str = r#"
#include "rlg.h"
static rlg_status create(const void *data, rlg_call *call, void **self) {
    return rlg_printf(call, RLG_JSON({"actions": {"discrete": 2},
        "schema": {"signals": [{"name": "observation"}, {"name": "reward"}]}}));
}
static rlg_status reset(void *self, rlg_call *call, const rlg_episode *e, const rlg_frame *f) {
    return RLG_OK;
}
static rlg_status step(void *self, rlg_call *call, const double *action, const rlg_frame *f) {
    return RLG_DECIDE;
}
static rlg_status start(rlg_call *call) {
    rlg_entry entry = {.size = sizeof entry, .name = "tiny", .create = create};
    struct { rlg_env env; void *later[4]; } table = {{.size = sizeof(rlg_env), reset, step}};
    rlg_add_env(call, &entry, &table.env);
    return RLG_OK;
}
RLG_PLUGIN("small", "1", start)
"#;

fn variant(folder: &Path, name: &str, from: &str, to: &str) -> PathBuf {
    assert!(SMALLEST.contains(from), "{from}");
    build(folder, name, C_HEADER, &SMALLEST.replacen(from, to, 1))
}

fn play(library: &Path) -> Result<()> {
    let mut task = load(library)?.blueprint(&TaskConfig::new("tiny"))?.task()?;
    task.reset(Episode::training(0, 0))?;
    task.step(&[0.0])?;
    assert_eq!(task.save()?, None);
    task.record().map(drop)
}

#[test]
fn tables_of_an_older_or_newer_size_work() {
    let folder = tempfile::tempdir().unwrap();
    let sized = "sizeof(rlg_env), reset, step";
    // What lies past the stated size must never be called.
    let older = "offsetof(rlg_env, advance), reset, step, .summarize = (void *)1";
    play(&variant(folder.path(), "older", sized, older)).unwrap();
    play(&variant(folder.path(), "newer", sized, "sizeof table, reset, step")).unwrap();
}

#[test]
fn an_unknown_key_that_says_nothing_is_passed_over() {
    let folder = tempfile::tempdir().unwrap();
    let newer = r#"{"curriculum": false, "stages": [], "mentor": null, "actions""#;
    play(&variant(folder.path(), "newer", "{\"actions\"", newer)).unwrap();
}

#[test]
fn each_slip_is_named_with_its_plugin() {
    let folder = tempfile::tempdir().unwrap();
    let header = "RLG_PLUGIN(\"small\", \"1\", start)";
    let version = |n| format!("#undef RLG_ABI_VERSION\n#define RLG_ABI_VERSION {n}\n{header}");
    let slips = [
        (header, "", "no `rlg_plugin_entry` symbol"),
        (header, "const rlg_plugin *rlg_plugin_entry(void) { return NULL; }", "returned NULL"),
        (header, &version(99), "ABI version 99, and the newest that this rlg loads is 1"),
        (header, &version(0), "ABI version 0"),
        ("\"small\"", "NULL", "it gives no name"),
        (
            "rlg_add_env(call, &entry, &table.env);",
            "",
            "it adds no env, observer, reward or wrapper",
        ),
        (
            "rlg_add_env(call, &entry, &table.env);",
            "return rlg_fail(call, -2, \"no licence\");",
            "no licence",
        ),
        ("rlg_add_env", "rlg_add_env(call, &entry, &table.env); rlg_add_env", "the name is taken"),
        (".size = sizeof entry,", "", "`size` must be its `sizeof`"),
        (", step}", "}", "entry `tiny`: it has no `step`"),
        (", .create = create", "", "entry `tiny`: it has no `create`"),
        ("\"tiny\"", "\"../tiny\"", "a name is letters and digits"),
        ("\"tiny\"", "\"tiny\", .settings = \"{oops\"", "the schema of its settings: key must be"),
        ("\"tiny\"", "\"tiny\", .settings = \"[]\"", "it must describe an object"),
        (
            "\"tiny\"",
            "\"tiny\", .settings = RLG_JSON({\"properties\": {\"name\": {}}})",
            "no setting may be called `name`",
        ),
        ("\"discrete\": 2}", "\"discrete\": 2", "its description: "),
        ("\"discrete\": 2", "\"discrete\": 0", "Discrete(0) is empty"),
        ("\"reward\"}", "\"reward\", \"len\": 99999999999}", "more than 16777216"),
        ("{\"actions\"", "{\"maskd\": true, \"actions\"", "does not know `maskd`"),
        ("\"reward\"}", "\"reward\", \"lenght\": 0}", "know `schema.signals.1.lenght`"),
        ("{\"actions\"", "{\"lookahead\": true, \"actions\"", "but has no `simulate`"),
        (
            "{\"actions\"",
            "{\"baselines\": [{\"name\": \"b\", \"teaches\": true}], \"actions\"",
            "`b` teaches, but has no `suggest`",
        ),
        ("return RLG_DECIDE", "return 17", "the status 17, which is not a tick"),
        ("return RLG_DECIDE", "return RLG_WAIT", "it has no `advance`"),
        ("return RLG_DECIDE", "return rlg_number(call, \"x\")", "a setting outside `create`"),
        #[cfg(target_os = "linux")]
        ("return RLG_DECIDE", "int solve(void); return solve()", "undefined symbol: solve"),
    ];
    for (at, (from, to, complaint)) in slips.into_iter().enumerate() {
        let library = variant(folder.path(), &format!("small{at}"), from, to);
        assert_refused(play(&library), &["plugin ", "small", complaint]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn files_that_are_no_libraries_are_refused_by_name() {
    let folder = tempfile::tempdir().unwrap();
    let whole = fs::read(build(folder.path(), "whole", C_HEADER, SMALLEST)).unwrap();
    let path = folder.path().join("libbroken.so");
    assert_refused(load(&path), &["libbroken.so", "No such file"]);
    for (bytes, complaint) in [
        (&b""[..], "not a shared library"),
        (b"[package]\n", "not a shared library"),
        (b"\x7fELF and then some text", "cannot load it as a shared library"),
        (&whole[..30], "cut short"),
        (&whole[..whole.len() / 3], "cut short"),
    ] {
        fs::write(&path, bytes).unwrap();
        assert_refused(load(&path), &["libbroken.so", complaint]);
    }
}

#[test]
fn a_folder_gives_its_libraries_and_each_loads_once() {
    let folder = tempfile::tempdir().unwrap();
    let first = variant(folder.path(), "first", "\"1\"", "\"folder\"");
    fs::copy(&first, folder.path().join("copy").with_extension(first.extension().unwrap()))
        .unwrap();
    let second = SMALLEST.replace("small", "other").replace("tiny", "minute");
    build(folder.path(), "second", C_HEADER, &second);
    let mut registry = load(folder.path()).unwrap();
    rlgrid_plugin_host::load(&mut registry, &first).unwrap();
    assert!(registry.all::<EnvEntry>().map(|entry| &entry.name).eq(["minute", "tiny"]));
}

#[cfg(target_os = "linux")]
#[test]
fn a_folder_may_hold_libraries_that_are_no_plugins() {
    let folder = tempfile::tempdir().unwrap();
    let build = |name, source: &str| build(folder.path(), name, C_HEADER, source);
    build("forgetful", "int step(void) { return 0; }");
    assert_refused(load(folder.path()), &["forgetful.so", "a plugin says `export_plugin!`"]);

    // Like the Python package, which needs its interpreter and names the entry point as a host.
    let symbol = rlgrid_plugin_sdk::abi::ENTRY_SYMBOL;
    let source = format!("void python(char *); void module(void) {{ python(\"{symbol}\"); }}");
    let extension = build("extension", &source);
    build("eager", "void abort(void); __attribute__((constructor)) void begin(void) { abort(); }");
    let plugin = variant(folder.path(), "plugin", "\"1\"", "\"neighbours\"");
    let registry = load(folder.path()).unwrap();
    assert!(registry.all::<EnvEntry>().map(|entry| &entry.name).eq(["tiny"]));
    assert_refused(load(&extension), &["extension.so", "undefined symbol"]);

    // A damaged file may have been a plugin.
    fs::write(folder.path().join("damaged.so"), &fs::read(plugin).unwrap()[..2000]).unwrap();
    assert_refused(load(folder.path()), &["damaged.so", "cut short"]);
}

#[test]
fn a_clash_names_both_sides_and_changes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let first = variant(folder.path(), "first", "\"1\"", "\"clash\"");
    let mut registry = load(&first).unwrap();
    let mut add = |library: &Path| rlgrid_plugin_host::load(&mut registry, library);

    let rival = SMALLEST.replace("small", "rival").replace(
        "rlg_add_env(call, &entry, &table.env);",
        "rlg_add_env(call, &entry, &table.env); entry.name = \"a\"; rlg_add_env(call, &entry, &table.env);",
    );
    let taken = "env `tiny` of plugin `rival`: the name is taken by env `tiny` of plugin `small`";
    assert_refused(add(&build(folder.path(), "rival", C_HEADER, &rival)), &[taken]);
    let namesake = variant(folder.path(), "namesake", "\"tiny\"", "\"wee\"");
    assert_refused(add(&namesake), &["namesake", "a plugin called `small` (version clash)"]);
    fs::remove_file(&first).unwrap();
    let rebuilt = variant(folder.path(), "first", "\"1\"", "\"rebuilt\"");
    assert_refused(add(&rebuilt), &["has changed since this process loaded it"]);
    assert_eq!((registry.all::<EnvEntry>().count(), registry.all::<RewardEntry>().count()), (1, 1));
}

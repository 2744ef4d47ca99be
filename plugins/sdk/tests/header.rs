//! Has the C compiler confirm that `rlg.h` and `abi.rs` agree.

use std::mem::offset_of;
use std::process::Command;

use rlgrid_plugin_sdk::tracing::Level;
use rlgrid_plugin_sdk::{C_HEADER, ErrorKind, Split, Tick, abi};

fn compile(standard: &str, program: &str) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("rlg.h"), C_HEADER).unwrap();
    std::fs::write(folder.path().join("test.c"), format!("#include \"rlg.h\"\n{program}")).unwrap();
    let flags = [standard, "-pedantic", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", "test.c"];
    let output = Command::new("cc").args(flags).current_dir(&folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

fn assert_in_c(facts: impl IntoIterator<Item = String>) {
    let lines = facts.into_iter().map(|fact| format!("_Static_assert({fact}, \"{fact}\");\n"));
    compile("-std=c11", &lines.collect::<String>());
}

fn width<T, F>(_: fn(&T) -> &F) -> usize {
    size_of::<F>()
}

/// The pattern stops compiling when the struct gains a field that is not listed.
macro_rules! layout {
    ($c:literal, $rust:ident: $($field:ident)+) => {{
        let _ = |abi::$rust { $($field: _),+ }| ();
        vec![
            format!("sizeof({}) == {}", $c, size_of::<abi::$rust>()),
            format!("_Alignof({}) == {}", $c, align_of::<abi::$rust>()),
            $(format!(
                "offsetof({c}, {field}) == {} && sizeof((({c} *)0)->{field}) == {}",
                offset_of!(abi::$rust, $field),
                width(|table: &abi::$rust| &table.$field),
                c = $c,
                field = stringify!($field),
            )),+
        ]
    }};
}

#[test]
fn every_struct_has_the_same_layout_in_c() {
    let facts = [
        layout!("rlg_call", Call: host),
        layout!("rlg_span", Span: offset len),
        layout!("rlg_episode", Episode: seed index split),
        layout!("rlg_frame", Frame: signals mask),
        layout!("rlg_entry", Entry: size name description settings data create destroy save restore),
        layout!("rlg_env", Env: size reset step advance play summarize request render fork
            suggest simulate),
        layout!("rlg_observer", Observer: size observe reset),
        layout!("rlg_reward", Reward: size score reset),
        layout!("rlg_wrapper", Wrapper: size observe reset repeats),
        layout!("rlg_plugin", Plugin: abi_version name version start),
        // The Rust struct ends where the services that came later begin.
        layout!("rlg_host", Host: size add_env add_observer add_reward fail reply number text
            env_spec signal constant metric log_level log)[1..]
            .to_vec(),
        vec![
            format!("sizeof(rlg_host) == {}", size_of::<abi::WrappingHost>()),
            format!(
                "offsetof(rlg_host, add_wrapper) == {}",
                offset_of!(abi::WrappingHost, add_wrapper)
            ),
            format!("offsetof(rlg_host, input) == {}", offset_of!(abi::WrappingHost, input)),
        ],
    ];
    assert_in_c(facts.concat());
}

#[test]
fn every_constant_has_the_same_value_in_c() {
    let constants = [
        ("ABI_VERSION", abi::VERSION as i32),
        ("OK", abi::OK),
        ("NOTHING", abi::NOTHING),
        ("DECIDE", abi::TICKS.encode(Tick::Decide)),
        ("WAIT", abi::TICKS.encode(Tick::Wait)),
        ("TERMINATED", abi::TICKS.encode(Tick::Terminated)),
        ("TRUNCATED", abi::TICKS.encode(Tick::Truncated)),
        ("FAILURE", abi::ERRORS.encode(ErrorKind::Failure)),
        ("BAD_INPUT", abi::ERRORS.encode(ErrorKind::Input)),
        ("NON_FINITE", abi::ERRORS.encode(ErrorKind::NonFinite)),
        ("TRAIN", abi::SPLITS.encode(Split::Train)),
        ("VALIDATION", abi::SPLITS.encode(Split::Validation)),
        ("TEST", abi::SPLITS.encode(Split::Test)),
        ("LOG_ERROR", abi::LEVELS.encode(Level::ERROR)),
        ("LOG_WARN", abi::LEVELS.encode(Level::WARN)),
        ("LOG_INFO", abi::LEVELS.encode(Level::INFO)),
        ("LOG_DEBUG", abi::LEVELS.encode(Level::DEBUG)),
        ("LOG_TRACE", abi::LEVELS.encode(Level::TRACE)),
    ];
    assert_in_c(constants.map(|(name, value)| format!("RLG_{name} == {value}")));
}

#[test]
fn the_header_is_strict_c99() {
    compile("-std=c99", "RLG_PLUGIN(\"name\", \"1\", NULL)\n");
}

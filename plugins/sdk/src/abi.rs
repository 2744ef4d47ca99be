//! `include/rlg.h` in Rust, for the two sides of the boundary. The header documents every item, and
//! a test holds the layouts together.
//!
//! Nothing here may move or change meaning. A new field goes at the end of its struct. In a
//! table that has a `size`, the reader must cope with its absence; anything else raises
//! [`VERSION`].

use std::ffi::{CString, c_char, c_void};

use rlgrid_core::{ErrorKind, Signal, Split, Tick};
use tracing::Level;

pub const VERSION: u32 = 1;
pub const ENTRY_SYMBOL: &str = "rlg_plugin_entry";

pub type Status = i32;
pub const OK: Status = 0;
pub const NOTHING: Status = 4;

pub const TICKS: Codes<Tick> =
    Codes(&[(0, Tick::Decide), (1, Tick::Wait), (2, Tick::Terminated), (3, Tick::Truncated)]);
pub const ERRORS: Codes<ErrorKind> =
    Codes(&[(-1, ErrorKind::Failure), (-2, ErrorKind::Input), (-3, ErrorKind::NonFinite)]);
pub const SPLITS: Codes<Split> =
    Codes(&[(0, Split::Train), (1, Split::Validation), (2, Split::Test)]);
pub const LEVELS: Codes<Level> = Codes(&[
    (1, Level::ERROR),
    (2, Level::WARN),
    (3, Level::INFO),
    (4, Level::DEBUG),
    (5, Level::TRACE),
]);

/// The numbers that stand for an enum. The first also stands for any value that has none.
pub struct Codes<T: 'static>(&'static [(i32, T)]);

impl<T: Copy + PartialEq> Codes<T> {
    #[inline]
    pub fn encode(&self, value: T) -> i32 {
        self.0.iter().find(|pair| pair.1 == value).unwrap_or(&self.0[0]).0
    }

    #[inline]
    pub fn decode(&self, code: i32) -> Option<T> {
        self.0.iter().find(|pair| pair.0 == code).map(|pair| pair.1)
    }
}

/// Text as it crosses the boundary, where a zero byte would cut it short.
pub fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\u{fffd}")).unwrap_or_default()
}

pub type Text = *const c_char;
pub type This = *mut c_void;

#[repr(C)]
pub struct Call {
    pub host: *const Host,
}

#[repr(C)]
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Span {
    pub offset: usize,
    pub len: usize,
}

impl From<Signal> for Span {
    fn from(signal: Signal) -> Self {
        Self { offset: signal.range().start, len: signal.width() }
    }
}

#[repr(C)]
pub struct Episode {
    pub seed: u64,
    pub index: u64,
    pub split: i32,
}

#[repr(C)]
pub struct Frame {
    pub signals: *mut f64,
    pub mask: *mut u8,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Entry {
    pub size: usize,
    pub name: Text,
    pub description: Text,
    pub settings: Text,
    pub data: *const c_void,
    pub create: Option<unsafe extern "C" fn(*const c_void, *mut Call, *mut This) -> Status>,
    pub destroy: Option<unsafe extern "C" fn(This)>,
    pub save: Option<unsafe extern "C" fn(This, *mut Call) -> Status>,
    pub restore: Option<unsafe extern "C" fn(This, *mut Call, *const c_void, usize) -> Status>,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Env {
    pub size: usize,
    pub reset:
        Option<unsafe extern "C" fn(This, *mut Call, *const Episode, *const Frame) -> Status>,
    pub step: Option<unsafe extern "C" fn(This, *mut Call, *const f64, *const Frame) -> Status>,
    pub advance: Option<unsafe extern "C" fn(This, *mut Call, *const Frame) -> Status>,
    pub play: Option<unsafe extern "C" fn(This, *mut Call, usize, *const Frame) -> Status>,
    pub summarize: Option<unsafe extern "C" fn(This, *mut Call) -> Status>,
    pub request: Option<unsafe extern "C" fn(This, *mut Call, *const Span, usize) -> Status>,
    pub render: Option<unsafe extern "C" fn(This, *mut Call) -> Status>,
    pub fork: Option<unsafe extern "C" fn(This, *mut Call, *mut This) -> Status>,
    pub suggest: Option<unsafe extern "C" fn(This, *mut Call, usize, *mut f64) -> Status>,
    pub simulate: Option<unsafe extern "C" fn(This, *mut Call, *const f64, *mut f64) -> Status>,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Observer {
    pub size: usize,
    pub observe:
        Option<unsafe extern "C" fn(This, *mut Call, *const f64, Status, *mut f32) -> Status>,
    pub reset: Option<unsafe extern "C" fn(This, *mut Call, *const f64, *mut f32) -> Status>,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Reward {
    pub size: usize,
    pub score:
        Option<unsafe extern "C" fn(This, *mut Call, *const f64, Status, *mut f64) -> Status>,
    pub reset: Option<unsafe extern "C" fn(This, *mut Call, *const f64) -> Status>,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Wrapper {
    pub size: usize,
    pub observe: Option<unsafe extern "C" fn(This, *mut Call, *const f32, *mut f32) -> Status>,
    pub reset: Option<unsafe extern "C" fn(This, *mut Call, u64, *const f32, *mut f32) -> Status>,
    pub repeats: Option<unsafe extern "C" fn(This, *mut Call, i32) -> Status>,
}

#[repr(C)]
pub struct Host {
    pub size: usize,
    pub add_env: unsafe extern "C" fn(*mut Call, *const Entry, *const Env),
    pub add_observer: unsafe extern "C" fn(*mut Call, *const Entry, *const Observer),
    pub add_reward: unsafe extern "C" fn(*mut Call, *const Entry, *const Reward),
    pub fail: unsafe extern "C" fn(*mut Call, Status, Text),
    pub reply: unsafe extern "C" fn(*mut Call, *const c_void, usize),
    pub number: unsafe extern "C" fn(*mut Call, Text) -> f64,
    pub text: unsafe extern "C" fn(*mut Call, Text) -> Text,
    pub env_spec: unsafe extern "C" fn(*mut Call) -> Text,
    pub signal: unsafe extern "C" fn(*mut Call, Text) -> Span,
    pub constant: unsafe extern "C" fn(*mut Call, Text, *mut usize) -> *const f64,
    pub metric: unsafe extern "C" fn(*mut Call, Text, f64, f64),
    pub log_level: unsafe extern "C" fn(*const Host) -> i32,
    pub log: unsafe extern "C" fn(*const Host, i32, Text),
}

/// A [`Host`] whose `size` is at least this one's. An earlier host's table ends with the [`Host`],
/// so no reference to the whole may be made before that is known.
#[repr(C)]
pub struct WrappingHost {
    pub first: Host,
    pub add_wrapper: unsafe extern "C" fn(*mut Call, *const Entry, *const Wrapper),
    pub input: unsafe extern "C" fn(*mut Call, *mut *const f32, *mut *const f32) -> usize,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Plugin {
    pub abi_version: u32,
    pub name: Text,
    pub version: Text,
    pub start: Option<unsafe extern "C" fn(*mut Call) -> Status>,
}

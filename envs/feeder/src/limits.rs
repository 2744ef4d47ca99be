//! The sizes past which input is refused. `docs/feeders.md` states them.

/// Bytes of script, counting a file each time that it is read.
pub const SCRIPT_BYTES: u64 = 64 << 20;
/// Files read, counting repeats.
pub const FILES: usize = 10_000;
/// Files open within one another.
pub const REDIRECT_DEPTH: usize = 32;
/// Elements, codes, curves and meters.
pub const OBJECTS: usize = 250_000;
/// Properties set and objects visited by commands that touch the whole circuit.
pub const SWEEP_WORK: usize = 20_000_000;
/// Bytes in the name of an object or a bus, with its nodes.
pub const NAME: usize = 255;
pub const NODES: usize = 200_000;
/// Phases of an element, or conductors of a geometry.
pub const CONDUCTORS: usize = 24;
pub const WINDINGS: usize = 8;
pub const CAPACITOR_STEPS: usize = 32;
/// Values in one array.
pub const ARRAY: usize = 1_000;
/// Entries in the elements' own admittance matrices, all together.
pub const PRIMITIVE_ENTRIES: usize = 10_000_000;
/// Block products in a factorisation. A radial feeder needs one a bus.
pub const ELIMINATION_WORK: usize = 4_000_000;
/// Iterations of one power flow.
pub const ITERATIONS: usize = 500;
/// Generators that hold a voltage.
pub const VOLTAGE_HOLDERS: usize = 100;
/// Power flows while controls settle.
pub const CONTROL_ROUNDS: usize = 100;

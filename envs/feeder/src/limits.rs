//! The sizes past which input is refused. `docs/feeders.md` states them.

use std::ops::RangeInclusive;

/// Script, and files of shapes, counting a file each time that it is read.
pub const SCRIPT_MIB: u64 = 64;
pub const SHAPE_MIB: u64 = 256;
/// Values in all shapes together.
pub const SHAPE_VALUES: usize = 20_000_000;
/// Files of each of those two kinds, counting repeats.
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
/// Values in one array, other than a shape's.
pub const ARRAY: usize = 1_000;
/// Entries in the elements' own admittance matrices, all together.
pub const PRIMITIVE_ENTRIES: usize = 10_000_000;
/// Block products in a factorisation. A radial feeder needs one a bus.
pub const ELIMINATION_WORK: usize = 4_000_000;
/// Iterations of one power flow.
pub const ITERATIONS: usize = 500;
/// Generators that hold a voltage.
pub const VOLTAGE_HOLDERS: usize = 100;
/// Power flows while controls settle. `MaxControlIter` chooses within this range.
pub const CONTROL_ROUNDS: RangeInclusive<usize> = 100..=1_000;
/// The work of a script's own `Solve` lines. A unit is one element in one iteration.
pub const FLOW_WORK: usize = 500_000_000;

//! Charts for print. Each is drawn once, as SVG, from which libraries make the PNG and the PDF.
//!
//! ```
//! use rlgrid_chart::{Axes, Chart, Mark};
//!
//! let sag = (0..3600).map(|t| [f64::from(t), 1.0 - f64::from(t) / 50_000.0]);
//! let axes = Axes::new("second", "voltage (pu)").mark(Mark::line("lowest", sag)).guides([0.95]);
//! assert!(Chart::new("Voltage").panel(axes).svg().contains("lowest"));
//! ```

mod axes;
mod canvas;
mod chart;
mod draw;
mod export;
mod font;
mod mark;
mod scale;
mod style;
pub mod text;

pub use crate::axes::Axes;
pub use crate::chart::{Chart, Datum};
pub use crate::export::{ExportError, Files};
pub use crate::mark::{Mark, Priority};
pub use crate::style::{GREY, css_color};

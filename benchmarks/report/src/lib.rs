//! A study's results as tables, figures and a web page.
//!
//! A [`Report`] groups the policies into comparisons and computes their statistics once. The
//! terminal, the page, Markdown and LaTeX then all show the same list of parts, each with its
//! caveats, so that no form can leave one out.

mod across;
mod caveats;
mod comparison;
mod csv;
mod figures;
mod folder;
mod front;
mod json;
mod labels;
mod methods;
mod page;
mod part;
mod ranking;
mod report;
mod selection;
mod status;
mod table;
mod tables;
mod text;
mod typeset;

#[doc(hidden)]
pub use crate::figures::save_chart;
pub use crate::json::Row;
pub use crate::report::Report;
#[doc(hidden)]
pub use crate::selection::Selection;
#[doc(hidden)]
pub use crate::status::status_text;
#[doc(hidden)]
pub use crate::table::Terminal;

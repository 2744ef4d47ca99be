//! The vector loops, each written once for every instruction set.
//!
//! Code runs with an instruction set's features only if it is inlined into [`Lanes::run`], which is
//! why so much here is `#[inline(always)]`.

mod dot;
mod elementwise;
mod gates;
mod lanes;
mod product;
mod transpose;

pub(crate) use dot::dot_rows;
pub(crate) use elementwise::{adam, blend, sum_of_squares};
pub(crate) use gates::{gru_slopes, gru_step};
pub(crate) use lanes::Lanes;
pub(crate) use product::{Finish, Product};
pub(crate) use transpose::transpose;

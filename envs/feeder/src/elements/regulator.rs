//! `RegControl`.
use super::Class;
pub const CLASS: Class = Class::data(
    "regcontrol",
    "transformer winding vreg band ptratio ctprim r x bus delay enabled like",
    |_| Box::new(super::passed_over::Inert),
);

//! The shapes of a whole circuit.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use super::Circuit;
use crate::elements::{Load, Mode, PvSystem, Shape};

/// A shape that a load, a generator or a PV system follows.
#[derive(Clone, Copy, Debug)]
pub struct LoadShape<'a>(&'a Shape);

impl LoadShape<'_> {
    /// The time after which it repeats, which may be many days.
    pub fn period_hours(&self) -> f64 {
        self.0.period_hours()
    }

    /// The active and reactive values of its points after the start of `hours`, and up to their end.
    pub fn points(&self, hours: Range<f64>) -> impl Iterator<Item = [f64; 2]> {
        self.0.points(hours).map(|point| [point.re, point.im])
    }
}

impl Circuit {
    /// Those of the present mode, each once, in the order of their first users.
    pub(crate) fn shapes(&self) -> Vec<LoadShape<'_>> {
        let links = self.parts.iter().filter_map(|part| {
            let element = &part.object.element;
            let of_pv = || element.as_a::<PvSystem>().map(|pv| &pv.inverter.shapes);
            let shapes = element.shapes().or_else(of_pv)?;
            let yearly = shapes.yearly.as_ref().filter(|_| self.study.mode == Mode::Yearly);
            let is_fixed = element.as_a::<Load>().is_some_and(Load::is_fixed);
            yearly.or(shapes.daily.as_ref()).filter(|_| !is_fixed)
        });
        let mut seen = HashSet::new();
        links.filter(|link| seen.insert(link.id)).map(|link| LoadShape(link)).collect()
    }

    /// Makes loads and PV systems keep their declared powers all day, so that a program can give
    /// them profiles of its own.
    pub fn clear_shapes(&mut self) {
        for part in &mut self.parts {
            let element = &part.object.element;
            if element.as_a::<Load>().is_none() && element.as_a::<PvSystem>().is_none() {
                continue;
            }
            let element = &mut Arc::make_mut(part).object.element;
            if let Some(load) = element.as_a_mut::<Load>() {
                load.shapes = Default::default();
            } else if let Some(inverter) = element.inverter_mut() {
                inverter.shapes = Default::default();
            }
        }
    }
}

//! `XYCurve`: a function through points, extended in straight lines beyond them.

use std::sync::Arc;

use super::{Class, Edit, Element};
use crate::error::{Result, ensure};
use crate::script::Value;

pub const CLASS: Class = Class::data(
    "xycurve",
    "npts points yarray xarray csvfile sngfile dblfile x y xshift yshift xscale yscale like",
    |_| Box::new(XyCurve::default()),
);

/// A curve that cannot be read is an error only when something uses it.
#[derive(Clone, Debug, Default)]
pub struct XyCurve {
    count: Option<usize>,
    xs: Arc<[f64]>,
    ys: Arc<[f64]>,
}

impl XyCurve {
    pub fn at(&self, x: f64) -> Result<f64> {
        let count = self.count.unwrap_or(self.xs.len());
        let is_whole = count > 0 && self.xs.len() >= count && self.ys.len() >= count;
        ensure!(is_whole, "the curve needs all its points as numbers in the script");
        if count == 1 {
            return Ok(self.ys[0]);
        }
        let k = (1..count).find(|&k| self.xs[k] >= x).unwrap_or(count - 1);
        let slope = (self.ys[k] - self.ys[k - 1]) / (self.xs[k] - self.xs[k - 1]);
        Ok(self.ys[k] + slope * (x - self.xs[k]))
    }
}

impl Element for XyCurve {
    fn set(&mut self, property: &str, value: Value, _: &mut Edit) -> Result<()> {
        let numbers = || value.numbers().unwrap_or_default();
        match property {
            "npts" => self.count = Some(value.non_negative()? as usize),
            "xarray" => self.xs = numbers().into(),
            "yarray" => self.ys = numbers().into(),
            "points" => {
                let column = |first| numbers().into_iter().skip(first).step_by(2).collect();
                (self.xs, self.ys) = (column(0), column(1));
            }
            "csvfile" | "sngfile" | "dblfile" => self.xs = Arc::default(),
            // Shifts and scales do not reach the elements that use a curve.
            _ => {}
        }
        Ok(())
    }
}

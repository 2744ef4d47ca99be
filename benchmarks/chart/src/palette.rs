//! Colours.

use plotters::style::RGBColor;

/// The place of grey among the series' colours.
pub const GREY: usize = 6;
pub const INK: RGBColor = RGBColor(0x1f, 0x29, 0x37);
pub const SOFT_INK: RGBColor = RGBColor(0x56, 0x60, 0x6e);
pub const GRID: RGBColor = RGBColor(0xe8, 0xeb, 0xef);

/// Okabe and Ito's colours for colour-blind readers, then some of Paul Tol's.
const SERIES: [u32; 12] = [
    0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9, 0x7f7f7f, 0x332288, 0x882255,
    0x999933, 0x44aa99, 0x222222,
];

/// Samples of viridis.
const RAMP: [u32; 9] =
    [0x440154, 0x472d7b, 0x3b528b, 0x2c728e, 0x21918c, 0x28ae80, 0x5ec962, 0xaddc30, 0xfde725];

pub fn series(index: usize) -> RGBColor {
    let [_, red, green, blue] = SERIES[index % SERIES.len()].to_be_bytes();
    RGBColor(red, green, blue)
}

/// A colour of the palette, as CSS writes it.
pub fn css_color(index: usize) -> String {
    format!("#{:06x}", SERIES[index % SERIES.len()])
}

/// From dark at 0 to bright at 1.
pub fn ramp(share: f64) -> RGBColor {
    let at = share.clamp(0.0, 1.0) * (RAMP.len() - 1) as f64;
    let [low, high] = [at.floor(), at.ceil()].map(|at| RAMP[at as usize].to_be_bytes());
    let mix = |i: usize| f64::from(low[i]) + (f64::from(high[i]) - f64::from(low[i])) * at.fract();
    RGBColor(mix(1) as u8, mix(2) as u8, mix(3) as u8)
}

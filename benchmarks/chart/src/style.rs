//! Colours, and the dashes and markers that tell series apart where colour is lost.

/// The place of grey in the palette.
pub const GREY: usize = 6;
pub const INK: &str = "#1f2937";
pub const SOFT_INK: &str = "#4b5563";
pub const GRID: &str = "#e5e8ec";

/// Okabe and Ito's colours for colour-blind readers, then some of Paul Tol's. Dark and light alternate.
const COLORS: [u32; 12] = [
    0x0072b2, 0xe69f00, 0x882255, 0x009e73, 0x56b4e9, 0xd55e00, 0x7f7f7f, 0x332288, 0xcc79a7,
    0x999933, 0x222222, 0x44aa99,
];
const DASHES: [&str; 5] = ["none", "7 3", "2 2.5", "8 2.5 2 2.5", "4 4"];

/// Samples of viridis, whose lightness rises steadily.
const RAMP: [u32; 9] =
    [0x440154, 0x472d7b, 0x3b528b, 0x2c728e, 0x21918c, 0x28ae80, 0x5ec962, 0xaddc30, 0xfde725];

/// A colour of the palette, as CSS writes it.
pub fn css_color(style: usize) -> String {
    format!("#{:06x}", COLORS[style % COLORS.len()])
}

pub fn dashes(style: usize) -> &'static str {
    DASHES[style % DASHES.len()]
}

/// The corners of a marker of about unit radius.
pub fn marker(style: usize) -> Vec<[f64; 2]> {
    // Corners, the first one's turn from the top, and the radii of even and of odd corners.
    let (corners, turn, radii) = [
        (16, 0.0, [1.0, 1.0]),
        (4, 0.125, [1.25, 1.25]),
        (3, 0.0, [1.4, 1.4]),
        (4, 0.0, [1.3, 1.3]),
        (3, 0.5, [1.4, 1.4]),
        (10, 0.0, [1.5, 0.65]),
        (8, 0.125, [1.5, 0.5]),
        (3, 0.25, [1.4, 1.4]),
        (8, 0.0, [1.5, 0.5]),
        (3, 0.75, [1.4, 1.4]),
        (5, 0.0, [1.15, 1.15]),
    ][style % 11];
    let corner = |at: usize| {
        let (sin, cos) = (std::f64::consts::TAU * (turn + at as f64 / corners as f64)).sin_cos();
        [radii[at % 2] * sin, -radii[at % 2] * cos]
    };
    (0..corners).map(corner).collect()
}

/// From dark at 0 to bright at 1.
pub fn ramp(share: f64) -> String {
    let at = share.clamp(0.0, 1.0) * (RAMP.len() - 1) as f64;
    let [low, high] = [at.floor(), at.ceil()].map(|at| RAMP[at as usize].to_be_bytes());
    let mix = |i: usize| f64::from(low[i]) + (f64::from(high[i]) - f64::from(low[i])) * at.fract();
    format!("#{:02x}{:02x}{:02x}", mix(1) as u8, mix(2) as u8, mix(3) as u8)
}

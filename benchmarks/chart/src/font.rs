//! The built-in font, DejaVu Sans, so that a machine with no fonts still draws text. It is wider
//! than most, so text that was laid out for it fits in whichever font a browser takes.

use std::sync::LazyLock;

use ttf_parser::{Face, GlyphId};

pub static FACE: LazyLock<Face> =
    LazyLock::new(|| Face::parse(dejavu::sans::regular(), 0).expect("the built-in font is whole"));

/// Each character's glyph and its advance, in font units.
pub fn glyphs(text: &str) -> impl Iterator<Item = (GlyphId, f32)> {
    let glyphs = text.chars().map(|c| FACE.glyph_index(c).unwrap_or_default());
    glyphs.map(|glyph| (glyph, f32::from(FACE.glyph_hor_advance(glyph).unwrap_or(0))))
}

pub fn width(text: &str, size: i32) -> i32 {
    let advance: f32 = glyphs(text).map(|glyph| glyph.1).sum();
    (advance * size as f32 / f32::from(FACE.units_per_em())).ceil() as i32
}

/// The text, cut short with an ellipsis if it is wider than `room`.
pub fn fit(text: &str, size: i32, room: i32) -> String {
    let mut text: String = text.chars().take(300).collect();
    if width(&text, size) > room {
        while text.pop().is_some() && width(&text, size) + size > room {}
        text.push('…');
    }
    text
}

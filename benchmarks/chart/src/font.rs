//! The built-in font, DejaVu Sans, so that a machine with no fonts still draws text. It is wider
//! than most, so text that was laid out for it fits in whichever font a browser takes.

use std::sync::LazyLock;

use ttf_parser::Face;

static FACE: LazyLock<Face> =
    LazyLock::new(|| Face::parse(dejavu::sans::regular(), 0).expect("the built-in font is whole"));

pub fn width(text: &str, size: f64) -> f64 {
    let advance = |c| FACE.glyph_hor_advance(FACE.glyph_index(c).unwrap_or_default());
    let units: f64 = text.chars().filter_map(advance).map(f64::from).sum();
    units * size / f64::from(FACE.units_per_em())
}

/// Text in lines, none of which is cut short: its last word may be the one that matters.
#[derive(Clone, Debug, Default)]
pub struct Paragraph {
    pub lines: Vec<String>,
    pub size: f64,
    pub width: f64,
}

impl Paragraph {
    /// Breaks after blanks, then after a setting's or a path's punctuation, then anywhere.
    pub fn new(text: &str, size: f64, room: f64) -> Self {
        let fits = |text: &str| width(text.trim_end(), size) <= room;
        let split = |pieces: Vec<String>, after: fn(char) -> bool| -> Vec<String> {
            let smaller = |piece: String| match fits(&piece) {
                true => vec![piece],
                false => piece.split_inclusive(after).map(str::to_owned).collect(),
            };
            pieces.into_iter().flat_map(smaller).collect()
        };
        let words = split(vec![crate::text::one_line(text)], |c| c == ' ');
        let mut lines: Vec<String> = Vec::new();
        for piece in split(split(words, |c| "=/_,".contains(c)), |_| true) {
            match lines.last_mut() {
                Some(line) if fits(&format!("{line}{piece}")) => *line += &piece,
                _ => lines.push(piece),
            }
        }
        lines.iter_mut().for_each(|line| *line = line.trim().to_owned());
        lines.retain(|line| !line.is_empty());
        Self { width: lines.iter().map(|line| width(line, size)).fold(0.0, f64::max), lines, size }
    }

    pub fn line(text: &str, size: f64) -> Self {
        Self::new(text, size, f64::INFINITY)
    }

    pub fn leading(&self) -> f64 {
        1.25 * self.size
    }

    pub fn height(&self) -> f64 {
        self.lines.len() as f64 * self.leading()
    }
}

//! SVG elements, in pixels from the top left corner.

use maud::{Markup, PreEscaped, html};

use crate::font::Paragraph;
use crate::style;
use crate::text::one_line;

pub type Point = [f64; 2];

/// Which part of a text lies at its point.
#[derive(Clone, Copy)]
pub enum Anchor {
    Start,
    Middle,
    End,
    /// The middle, of text that reads upwards.
    Upright,
}

#[derive(Default)]
pub struct Canvas(String);

impl Canvas {
    fn add(&mut self, element: Markup) {
        self.0 += &element.0;
        self.0.push('\n');
    }

    pub fn stroke(&mut self, points: &[Point], color: &str, width: f64, dashes: &str) {
        let dashes = Some(dashes).filter(|dashes| *dashes != "none");
        self.add(html! {
            path d=(path(points)) fill="none" stroke=(color) stroke-width=(width) stroke-dasharray=[dashes] {}
        });
    }

    pub fn rule(&mut self, from: Point, to: Point, color: &str) {
        self.stroke(&[from, to], color, 0.8, "none");
    }

    pub fn fill(&mut self, corners: &[Point], color: &str, opacity: f64) {
        let opacity = Some(opacity).filter(|&opacity| opacity < 1.0);
        self.add(html! { path d={ (path(corners)) "z" } fill=(color) fill-opacity=[opacity] {} });
    }

    pub fn block(&mut self, [left, top]: Point, [right, bottom]: Point, color: &str, opacity: f64) {
        self.fill(&[[left, top], [right, top], [right, bottom], [left, bottom]], color, opacity);
    }

    /// Markers with the shape of `style`, which are hollow if their `opacity` is 0.
    pub fn markers(
        &mut self,
        places: &[Point],
        style: usize,
        color: &str,
        radius: f64,
        opacity: f64,
    ) {
        let corners = style::marker(style);
        let outline = |[x, y]: &Point| {
            let placed: Vec<_> =
                corners.iter().map(|c| [x + radius * c[0], y + radius * c[1]]).collect();
            path(&placed) + "z"
        };
        let outlines: String = places.iter().map(outline).collect();
        self.add(html! {
            @if opacity == 0.0 {
                path d=(outlines) fill="#fff" stroke=(color) stroke-width="1.3" {}
            } @else if !places.is_empty() {
                path d=(outlines) fill=(color) fill-opacity=(opacity) {}
            }
        });
    }

    /// The paragraph is centred on the point, across its lines.
    pub fn text(&mut self, text: &Paragraph, [x, y]: Point, anchor: Anchor, color: &str) {
        let (x, y) = (rounded(x), rounded(y));
        let (anchor, turn) = match anchor {
            Anchor::Start => (None, None),
            Anchor::Middle => (Some("middle"), None),
            Anchor::End => (Some("end"), None),
            Anchor::Upright => (Some("middle"), Some(format!("rotate(-90 {x} {y})"))),
        };
        for (at, line) in text.lines.iter().enumerate() {
            let middle = y + (at as f64 + 0.5) * text.leading() - text.height() / 2.0;
            self.add(html! {
                text x=(x) y=(rounded(middle + 0.35 * text.size)) font-size=(text.size)
                    text-anchor=[anchor] transform=[&turn] fill=(color) { (line) }
            });
        }
    }

    /// Adds the part of another canvas that lies between two corners.
    pub fn clipped(&mut self, inner: Self, [left, top]: Point, [right, bottom]: Point) {
        // Unlike a `clipPath`, this needs no id, which would have to be unique in a whole page.
        let [x, y, width, height] = [left, top, right - left, bottom - top].map(rounded);
        self.add(html! {
            svg x=(x) y=(y) width=(width) height=(height) viewBox=(format!("{x} {y} {width} {height}")) {
                (PreEscaped(inner.0))
            }
        });
    }

    pub fn document(self, title: &str, width: f64, height: f64) -> String {
        let document = html! {
            svg xmlns="http://www.w3.org/2000/svg" width=(width) height=(height)
                viewBox=(format!("0 0 {width} {height}")) role="img" aria-label=(one_line(title))
                font-family="DejaVu Sans,Helvetica,Arial,sans-serif" stroke-linejoin="round" {
                rect width="100%" height="100%" fill="#fff" {}
                (PreEscaped(self.0))
            }
        };
        document.0 + "\n"
    }
}

fn rounded(pixels: f64) -> f64 {
    (pixels * 10.0).round() / 10.0
}

fn path(points: &[Point]) -> String {
    let pairs: Vec<_> =
        points.iter().map(|&[x, y]| format!("{},{}", rounded(x), rounded(y))).collect();
    format!("M{}", pairs.join(" "))
}

//! A scene as PNG.

use plotters_backend::BackendCoord;
use plotters_backend::text_anchor::HPos;
use rlgrid_core::{Error, Result};
use tiny_skia::{Color, FillRule, LineJoin, Paint, Path, PathBuilder, Pixmap, Stroke, Transform};

use super::font;
use super::scene::{Element, PX, Scene, Text};

/// Two dots to a pixel.
const ZOOM: f32 = 2.0 / PX as f32;

pub fn write(scene: &Scene) -> Result<Vec<u8>> {
    let dots = |length: u32| (length as f32 * ZOOM) as u32;
    let image = Pixmap::new(dots(scene.size.0), dots(scene.size.1));
    let mut image = image.ok_or_else(|| Error::failure("the chart is too large for a PNG"))?;
    image.fill(Color::WHITE);
    let zoom = Transform::from_scale(ZOOM, ZOOM);
    for (element, color) in &scene.elements {
        let Some(path) = outline(element) else { continue };
        let anti_alias = !matches!(element, Element::Block(..));
        let mut paint = Paint { anti_alias, ..Paint::default() };
        let (red, green, blue) = color.rgb;
        paint.set_color_rgba8(red, green, blue, (color.alpha * 255.0) as u8);
        if let Element::Stroke { width, .. } = *element {
            let pen =
                Stroke { width: width as f32, line_join: LineJoin::Bevel, ..Stroke::default() };
            image.stroke_path(&path, &paint, &pen, zoom, None);
        } else {
            image.fill_path(&path, &paint, FillRule::Winding, zoom, None);
        }
    }
    image.encode_png().map_err(Error::failure)
}

fn outline(element: &Element) -> Option<Path> {
    match element {
        Element::Stroke { points, .. } | Element::Polygon(points) => through(points),
        Element::Block(a, b) => through(&[*a, (b.0, a.1), *b, (a.0, b.1)]),
        Element::Disc { center, radius } => {
            PathBuilder::from_circle(center.0 as f32, center.1 as f32, *radius as f32)
        }
        Element::Text(text) => lettering(text),
    }
}

fn through(points: &[BackendCoord]) -> Option<Path> {
    let (first, rest) = points.split_first()?;
    let mut path = PathBuilder::new();
    path.move_to(first.0 as f32, first.1 as f32);
    rest.iter().for_each(|point| path.line_to(point.0 as f32, point.1 as f32));
    path.finish()
}

fn lettering(text: &Text) -> Option<Path> {
    let mut pen = Pen { path: PathBuilder::new(), left: 0.0 };
    for (glyph, advance) in font::glyphs(&text.text) {
        font::FACE.outline_glyph(glyph, &mut pen);
        pen.left += advance;
    }
    let start = match text.anchor {
        HPos::Left => 0.0,
        HPos::Center => -pen.left / 2.0,
        HPos::Right => -pen.left,
    };
    let scale = text.size as f32 / f32::from(font::FACE.units_per_em());
    let place = Transform::from_translate(start, 0.0)
        .post_scale(scale, -scale)
        .post_rotate(if text.turned { -90.0 } else { 0.0 })
        .post_translate(text.at.0 as f32, text.at.1 as f32);
    pen.path.finish()?.transform(place)
}

/// Collects the outlines of a row of glyphs.
struct Pen {
    path: PathBuilder,
    left: f32,
}

impl ttf_parser::OutlineBuilder for Pen {
    fn move_to(&mut self, x: f32, y: f32) {
        self.path.move_to(self.left + x, y);
    }

    fn line_to(&mut self, x: f32, y: f32) {
        self.path.line_to(self.left + x, y);
    }

    fn quad_to(&mut self, x1: f32, y1: f32, x: f32, y: f32) {
        self.path.quad_to(self.left + x1, y1, self.left + x, y);
    }

    fn curve_to(&mut self, x1: f32, y1: f32, x2: f32, y2: f32, x: f32, y: f32) {
        self.path.cubic_to(self.left + x1, y1, self.left + x2, y2, self.left + x, y);
    }

    fn close(&mut self) {
        self.path.close();
    }
}

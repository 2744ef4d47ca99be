//! A scene as SVG.

use plotters_backend::text_anchor::HPos;
use plotters_backend::{BackendColor, BackendCoord};

use super::scene::{Element, PX, Scene, Text};
use crate::text::markup;

pub fn write(scene: &Scene, title: &str) -> String {
    let (width, height) = scene.size;
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{}\" height=\"{}\" \
         viewBox=\"0 0 {width} {height}\" role=\"img\" aria-label=\"{}\" \
         font-family=\"DejaVu Sans,Helvetica,Arial,sans-serif\" stroke-linejoin=\"round\">\n\
         <rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n",
        width / PX as u32,
        height / PX as u32,
        markup(title),
    );
    svg.extend(scene.elements.iter().map(|(element, color)| tag(element, color) + "\n"));
    svg + "</svg>\n"
}

fn tag(element: &Element, color: &BackendColor) -> String {
    let (red, green, blue) = color.rgb;
    let mut paint = format!("\"#{red:02x}{green:02x}{blue:02x}\"");
    if color.alpha < 1.0 {
        paint += &format!(" opacity=\"{:.2}\"", color.alpha);
    }
    match element {
        Element::Stroke { points, width } => {
            let path = path(points);
            format!("<path d=\"{path}\" fill=\"none\" stroke-width=\"{width}\" stroke={paint}/>")
        }
        Element::Polygon(corners) => format!("<path d=\"{}z\" fill={paint}/>", path(corners)),
        Element::Block((left, top), (right, bottom)) => format!(
            "<path d=\"M{left} {top}H{right}V{bottom}H{left}z\" shape-rendering=\"crispEdges\" \
             fill={paint}/>"
        ),
        Element::Disc { center: (x, y), radius } => {
            format!("<circle cx=\"{x}\" cy=\"{y}\" r=\"{radius}\" fill={paint}/>")
        }
        Element::Text(Text { text, at: (x, y), size, anchor, turned }) => {
            let anchor = match anchor {
                HPos::Left => "",
                HPos::Center => " text-anchor=\"middle\"",
                HPos::Right => " text-anchor=\"end\"",
            };
            let turn =
                if *turned { format!(" transform=\"rotate(-90 {x} {y})\"") } else { String::new() };
            let text = markup(text);
            format!(
                "<text x=\"{x}\" y=\"{y}\" font-size=\"{size}\"{anchor}{turn} fill={paint}>{text}</text>"
            )
        }
    }
}

/// Relative moves take half the bytes of absolute ones.
fn path(points: &[BackendCoord]) -> String {
    let mut path = String::from("m");
    let mut from = (0, 0);
    for &to in points {
        for step in [to.0 - from.0, to.1 - from.1] {
            if step >= 0 && path.len() > 1 {
                path.push(' ');
            }
            path += &step.to_string();
        }
        from = to;
    }
    path
}

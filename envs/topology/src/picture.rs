//! The grid as SVG: lines coloured by loading, and a node for each busbar in use.

use std::f64::consts::TAU;

use num_complex::Complex64 as Point;

use crate::game::State;
use crate::grid::{Grid, Kind};
use crate::orders::OPEN;

const MARGIN: f64 = 70.0;
const OPEN_COLOUR: &str = "#999999";
/// The loading from which each colour applies.
const LOADING_COLOURS: [(f64, &str, &str); 4] = [
    (0.0, "#56b4e9", "below 70%"),
    (0.7, "#0072b2", "70-90%"),
    (0.9, "#e69f00", "90-100%"),
    (1.0, "#d0021b", "overloaded"),
];
const BUSBAR_COLOURS: [&str; 2] = ["#ffffff", "#cc79a7"];
const BUSBAR_OFFSET: f64 = 14.0;

pub(crate) fn draw(grid: &Grid, state: &State, caption: &str) -> String {
    let width = (190.0 * (grid.substations.len() as f64).sqrt()).clamp(760.0, 3000.0).round();
    let height = (0.7 * width).round();
    let places = places(grid, width, height);
    let is_split = |at: usize| state.topology[grid.substations[at].clone()].contains(&2);
    let node = |at: usize, busbar: i8| match busbar {
        1 | 2 if is_split(at) => places[at] + BUSBAR_OFFSET * f64::from(2 * busbar - 3),
        _ => places[at],
    };
    let ending =
        state.blackout.map(|cause| format!(": blackout ({}), with the last flows", cause.name()));
    let mut parts = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12" text-anchor="middle"><rect width="100%" height="100%" fill="white"/>"#
        ),
        text(Point::new(width / 2.0, 20.0), &format!("{caption}{}", ending.unwrap_or_default())),
    ];
    let mut labels = Vec::new();
    for (id, line) in grid.lines.iter().enumerate() {
        let [from, to] =
            [0, 1].map(|e| node(line.substations[e], state.topology[line.positions[e]]));
        let middle = (from + to) / 2.0 + bow(grid, id, &places);
        let (rho, open) = (state.rho[id], state.topology[line.positions[0]] == OPEN);
        let colour = LOADING_COLOURS.iter().rfind(|band| rho >= band.0).filter(|_| !open);
        let title = escape(&grid.line_names[id]);
        parts.push(curve([from, middle, to], colour.map(|band| band.1), &title));
        if !open {
            let plate = middle - Point::new(17.0, 8.0);
            labels.push(format!(
                r#"<rect x="{:.1}" y="{:.1}" width="34" height="16" rx="4" fill="white" opacity="0.85"/>"#,
                plate.re, plate.im
            ));
            labels.push(text(middle, &format!("{:.0}%", 100.0 * rho)));
        }
    }
    parts.append(&mut labels);
    for (at, positions) in grid.substations.iter().enumerate() {
        for busbar in if is_split(at) { 1..=2 } else { 1..=1 } {
            let here = positions.clone().filter(|&position| state.topology[position] == busbar);
            let letters = here.filter_map(|position| match grid.elements[position].kind {
                Kind::Generator => Some('G'),
                Kind::Load => Some('L'),
                _ => None,
            });
            parts.push(disc(node(at, busbar), BUSBAR_COLOURS[busbar as usize - 1]));
            parts.push(text(node(at, busbar), &at.to_string()));
            parts
                .push(text(node(at, busbar) + Point::new(0.0, 22.0), &letters.collect::<String>()));
        }
    }
    parts.extend(legend(width, height));
    parts.push("</svg>\n".to_owned());
    parts.join("\n")
}

/// The grid's own layout fitted to the page, or else a ring.
fn places(grid: &Grid, width: f64, height: f64) -> Vec<Point> {
    let count = grid.substations.len();
    let given = grid.plate.substations.iter().map(|at| at.place.map(|[x, y]| Point::new(x, y)));
    let ring = || (0..count).map(|at| Point::cis(TAU * at as f64 / count as f64)).collect();
    let places: Vec<Point> = given.collect::<Option<_>>().unwrap_or_else(ring);
    let fit = |axis: fn(&Point) -> f64, page: f64, place: &Point| {
        let low = places.iter().map(axis).fold(f64::INFINITY, f64::min);
        let span = places.iter().map(axis).fold(low, f64::max) - low;
        MARGIN
            + (page - 2.0 * MARGIN)
                * if span.is_normal() { (axis(place) - low) / span } else { 0.5 }
    };
    places.iter().map(|p| Point::new(fit(|p| p.re, width, p), fit(|p| p.im, height, p))).collect()
}

/// How far a line's middle stands aside, so that parallel lines can be told apart.
fn bow(grid: &Grid, line: usize, places: &[Point]) -> Point {
    let ends = |id: usize| {
        let [a, b] = grid.lines[id].substations;
        (a.min(b), a.max(b))
    };
    let parallel =
        |ids: std::ops::Range<usize>| ids.filter(|&id| ends(id) == ends(line)).count() as f64;
    let lane = parallel(0..line) - (parallel(0..grid.lines.len()) - 1.0) / 2.0;
    let along = places[ends(line).1] - places[ends(line).0];
    Point::I * along / along.norm().max(1.0) * 30.0 * lane
}

fn legend(width: f64, height: f64) -> Vec<String> {
    let slot = |nth: usize| Point::new(width / 2.0 + 105.0 * (nth as f64 - 3.0), height - 30.0);
    let below = Point::new(0.0, 19.0);
    let bands = LOADING_COLOURS.iter().map(|band| (Some(band.1), band.2)).chain([(None, "open")]);
    let mut parts = Vec::new();
    for (nth, (colour, label)) in bands.enumerate() {
        parts.push(curve([slot(nth) - 25.0, slot(nth), slot(nth) + 25.0], colour, label));
        parts.push(text(slot(nth) + below, label));
    }
    parts.extend([disc(slot(5), BUSBAR_COLOURS[1]), text(slot(5) + below, "busbar 2")]);
    parts.extend([text(slot(6), "G: generator"), text(slot(6) + below, "L: load")]);
    parts
}

/// A line through three points; dashed if it has no colour.
fn curve([from, middle, to]: [Point; 3], colour: Option<&str>, title: &str) -> String {
    let control = 2.0 * middle - (from + to) / 2.0;
    let [from, control, to] = [from, control, to].map(|at| format!("{:.1} {:.1}", at.re, at.im));
    let (stroke, dashes) = colour.map_or((OPEN_COLOUR, "6 5"), |colour| (colour, "none"));
    format!(
        r#"<path d="M{from}Q{control} {to}" fill="none" stroke="{stroke}" stroke-width="3" stroke-dasharray="{dashes}"><title>{title}</title></path>"#
    )
}

fn disc(at: Point, fill: &str) -> String {
    format!(r#"<circle cx="{:.1}" cy="{:.1}" r="12" fill="{fill}" stroke="black"/>"#, at.re, at.im)
}

fn text(at: Point, content: &str) -> String {
    format!(r#"<text x="{:.1}" y="{:.1}">{}</text>"#, at.re, at.im + 4.0, escape(content))
}

fn escape(text: &str) -> String {
    maud::html! { (text.replace(char::is_control, " ")) }.into_string()
}

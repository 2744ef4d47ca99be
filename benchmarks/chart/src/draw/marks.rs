//! Draws marks on a plotting area.

use plotters::coord::ranged1d::Ranged;
use plotters::element::DashedPathElement;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::{Drawn, NORMAL, SMALL, style};
use crate::palette::{self, INK, SOFT_INK};
use crate::scale::{Scale, bounds};
use crate::scene::{PX, Scene};
use crate::{Axes, Mark, Shape, font, is_drawable};

type Plot<'a> = DrawingArea<&'a mut Scene, Cartesian2d<Scale, Scale>>;

const THIN: u32 = PX as u32;
const COLOR_KEY: i32 = 70 * PX;

/// Every value that the horizontal (0) or vertical (1) axis must reach.
pub fn reach(axes: &Axes, dimension: usize) -> Vec<f64> {
    let axis = [&axes.x, &axes.y][dimension];
    let mut values = [&axis.covers[..], &axis.guides].concat();
    for mark in &axes.marks {
        match &mark.shape {
            Shape::Cells(cells) => values.extend(Edges::of(cells, dimension).0),
            _ => values.extend(mark.extent().iter().map(|point| point[dimension])),
        }
    }
    values
}

/// The width of what is drawn to the right of the plotting area.
pub fn room_to_the_right(axes: &Axes) -> i32 {
    let room = axes.marks.iter().map(|mark| match &mark.shape {
        Shape::Bar { caption, .. } => font::width(caption, SMALL),
        Shape::Cells(_) => COLOR_KEY,
        _ => 0,
    });
    room.max().unwrap_or(0)
}

pub fn draw(plot: &Plot, axes: &Axes) -> Drawn {
    let lines = axes.marks.iter().filter(|mark| matches!(mark.shape, Shape::Line(_)));
    let crowded = lines.map(|line| line.extent().len()).any(|points| points > 400);
    let (xs, ys) = (plot.get_x_range(), plot.get_y_range());
    let mut row = 0.0;
    for mark in &axes.marks {
        let color = palette::series(mark.color.unwrap_or(0));
        let color = color.mix(if mark.faint { 0.35 } else { 1.0 });
        match &mark.shape {
            Shape::Line(points) if points.len() > 1 => {
                let width = if mark.faint || crowded { THIN } else { THIN * 7 / 4 };
                line(plot, points, color.stroke_width(width), mark.dashed)?;
            }
            Shape::Line(points) | Shape::Points(points) => {
                let radius = if points.len() == 1 && !mark.faint { 11 * PX / 2 } else { 3 * PX };
                let dot =
                    |&[x, y]: &[f64; 2]| Circle::new((x, y), radius, color.mix(0.85).filled());
                points.iter().try_for_each(|point| plot.draw(&dot(point)))?;
            }
            Shape::Band(band) => {
                let (low, high) =
                    (band.iter().map(|p| (p[0], p[1])), band.iter().map(|p| (p[0], p[2])));
                plot.draw(&Polygon::new(
                    low.chain(high.rev()).collect::<Vec<_>>(),
                    color.mix(0.18),
                ))?;
            }
            Shape::Span([from, to]) => {
                plot.draw(&Rectangle::new(
                    [(*from, ys.end), (*to, ys.start)],
                    color.mix(0.18).filled(),
                ))?;
            }
            Shape::Bar { .. } => {
                bar(plot, mark, color, row, room_to_the_right(axes))?;
                row += 1.0;
            }
            Shape::Cells(cells) => heat_map(plot, cells, &mark.label)?,
        }
    }
    let level = axes.y.guides.iter().map(|&y| [[xs.start, y], [xs.end, y]]);
    let upright = axes.x.guides.iter().map(|&x| [[x, ys.start], [x, ys.end]]);
    let mut guides =
        level.chain(upright).filter(|ends| ends.as_flattened().iter().copied().all(is_drawable));
    guides.try_for_each(|ends| line(plot, &ends, INK.mix(0.7).stroke_width(THIN), true))
}

fn line(plot: &Plot, points: &[[f64; 2]], pen: ShapeStyle, dashed: bool) -> Drawn {
    let points: Vec<_> = points.iter().map(|&[x, y]| (x, y)).collect();
    if dashed {
        plot.draw(&DashedPathElement::new(points, 7 * PX, 5 * PX, pen))
    } else {
        plot.draw(&PathElement::new(points, pen))
    }
}

fn bar(plot: &Plot, mark: &Mark, color: RGBAColor, row: f64, caption_room: i32) -> Drawn {
    let Shape::Bar { value, interval, caption } = &mark.shape else { return Ok(()) };
    if is_drawable(*value) {
        let corners = [(0.0, row - 0.34), (*value, row + 0.34)];
        plot.draw(&Rectangle::new(corners, color.mix(0.85).filled()))?;
    }
    if let Some([low, high]) = *interval {
        let cap = |x: f64| [[x, row], [x, row - 0.15], [x, row + 0.15], [x, row]];
        line(plot, &[cap(low), cap(high)].concat()[..], INK.stroke_width(THIN), false)?;
    }
    let text =
        Text::new(caption.clone(), (caption_room + 6 * PX, 0), style(SMALL, INK, HPos::Right));
    plot.draw(&(EmptyElement::at((plot.get_x_range().end, row)) + text))
}

fn heat_map(plot: &Plot, cells: &[[f64; 3]], label: &str) -> Drawn {
    let (xs, ys) = (Edges::of(cells, 0), Edges::of(cells, 1));
    let values: Vec<f64> = cells.iter().map(|cell| cell[2]).collect();
    let key = Scale::fitting(&values, false, 0.0, 7);
    let (low, high) = bounds([key.start, key.end].into_iter());
    for &[x, y, value] in cells {
        let ([left, right], [bottom, top]) = (xs.around(x), ys.around(y));
        let color = palette::ramp((value - low) / (high - low));
        plot.draw(&Rectangle::new([(left, top), (right, bottom)], color.filled()))?;
    }

    const SHADES: i32 = 48;
    let corner = || EmptyElement::at((plot.get_x_range().end, plot.get_y_range().end));
    let height = plot.dim_in_pixel().1 as i32;
    for shade in 0..SHADES {
        let block = [(8 * PX, height * shade / SHADES), (18 * PX, height * (shade + 1) / SHADES)];
        let color = palette::ramp(1.0 - f64::from(shade) / f64::from(SHADES - 1));
        plot.draw(&(corner() + Rectangle::new(block, color.filled())))?;
    }
    for (value, text) in &key.ticks {
        let at = (22 * PX, key.map(value, (height, 0)));
        plot.draw(&(corner() + Text::new(text.clone(), at, style(SMALL, SOFT_INK, HPos::Left))))?;
    }
    let turned = style(NORMAL, INK, HPos::Center).transform(FontTransform::Rotate270);
    plot.draw(&(corner() + Text::new(label.to_owned(), (COLOR_KEY + 6 * PX, height / 2), turned)))
}

/// The borders between a grid's cells along one dimension, halfway between their centres.
struct Edges(Vec<f64>);

impl Edges {
    fn of(cells: &[[f64; 3]], dimension: usize) -> Self {
        let mut centers = sorted(cells.iter().map(|cell| cell[dimension]).collect());
        centers.dedup();
        let inner: Vec<f64> = centers.windows(2).map(|pair| pair[0].midpoint(pair[1])).collect();
        let (Some(first), Some(last)) = (centers.first(), centers.last()) else {
            return Self(Vec::new());
        };
        let start = inner.first().map_or(first - 0.5, |edge| 2.0 * first - edge);
        let end = inner.last().map_or(last + 0.5, |edge| 2.0 * last - edge);
        Self([&[start], &inner[..], &[end]].concat())
    }

    fn around(&self, center: f64) -> [f64; 2] {
        let after = self.0.partition_point(|&edge| edge < center).clamp(1, self.0.len() - 1);
        [self.0[after - 1], self.0[after]]
    }
}

fn sorted(mut values: Vec<f64>) -> Vec<f64> {
    values.sort_unstable_by(f64::total_cmp);
    values
}

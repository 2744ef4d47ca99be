//! Legends, above the panel so that they hide nothing.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::{Area, Drawn, LINE, SMALL, style};
use crate::palette::{self, INK};
use crate::scene::PX;
use crate::{Axes, Mark, Shape, font};

const SWATCH: i32 = 18 * PX;
const GAP: i32 = 5 * PX;

#[derive(Default)]
pub struct Legend<'a> {
    entries: Vec<Entry<'a>>,
}

struct Entry<'a> {
    mark: &'a Mark,
    text: String,
    left: i32,
    row: i32,
}

impl<'a> Legend<'a> {
    /// An entry for each label, shown as its last mark, in rows no wider than `room`.
    pub fn of(axes: &'a Axes, room: i32) -> Self {
        let mut entries: Vec<Entry> = Vec::new();
        let (mut left, mut row) = (0, 0);
        for mark in &axes.marks {
            if mark.label.is_empty() || matches!(mark.shape, Shape::Bar { .. } | Shape::Cells(_)) {
                continue;
            }
            if let Some(entry) = entries.iter_mut().find(|entry| entry.mark.label == mark.label) {
                entry.mark = mark;
                continue;
            }
            let text = font::fit(&mark.label, SMALL, room - SWATCH - GAP);
            let width = SWATCH + GAP + font::width(&text, SMALL);
            if left > 0 && left + width > room {
                (left, row) = (0, row + 1);
            }
            entries.push(Entry { mark, text, left, row });
            left += width + 2 * GAP;
        }
        Self { entries }
    }

    pub fn is_like(&self, other: &Self) -> bool {
        let key = |entry: &Entry| (entry.mark.label.clone(), entry.mark.color);
        self.entries.iter().map(key).eq(other.entries.iter().map(key))
    }

    pub fn height(&self) -> i32 {
        self.entries.last().map_or(0, |entry| (entry.row + 1) * LINE)
    }

    pub fn draw(&self, area: &Area, (left, top): (i32, i32)) -> Drawn {
        for entry in &self.entries {
            let (x, y) = (left + entry.left, top + entry.row * LINE + LINE / 2);
            let color = palette::series(entry.mark.color.unwrap_or(0));
            let dash = |from: i32, to: i32| {
                let pen = color.stroke_width(2 * PX as u32);
                area.draw(&PathElement::new([(x + from, y), (x + to, y)], pen))
            };
            match entry.mark.shape {
                Shape::Points(_) => {
                    area.draw(&Circle::new((x + SWATCH * 2 / 3, y), 4 * PX, color.filled()))?;
                }
                Shape::Band(_) | Shape::Span(_) => {
                    let corners = [(x, y - GAP), (x + SWATCH, y + GAP)];
                    area.draw(&Rectangle::new(corners, color.mix(0.3).filled()))?;
                }
                _ if entry.mark.dashed => {
                    dash(0, SWATCH * 2 / 5)?;
                    dash(SWATCH * 3 / 5, SWATCH)?;
                }
                _ => dash(0, SWATCH)?,
            }
            area.draw_text(&entry.text, &style(SMALL, INK, HPos::Left), (x + SWATCH + GAP, y))?;
        }
        Ok(())
    }
}

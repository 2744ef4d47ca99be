//! A `plotters` backend that records shapes, so that SVG and PNG show the very same drawing.
//!
//! The backends that come with `plotters` round to whole pixels and do not smooth thick lines. This
//! one counts in quarters of a pixel.

use std::convert::Infallible;

use plotters_backend::text_anchor::{HPos, VPos};
use plotters_backend::{
    BackendColor, BackendCoord, BackendStyle, BackendTextStyle, DrawingBackend, DrawingErrorKind,
    FontTransform,
};

use crate::text::one_line;

/// One pixel.
pub const PX: i32 = 4;

pub struct Scene {
    pub size: (u32, u32),
    pub elements: Vec<(Element, BackendColor)>,
}

pub enum Element {
    Stroke {
        points: Vec<BackendCoord>,
        width: u32,
    },
    Polygon(Vec<BackendCoord>),
    /// Drawn without smoothing, so that neighbours leave no seam.
    Block(BackendCoord, BackendCoord),
    Disc {
        center: BackendCoord,
        radius: u32,
    },
    Text(Text),
}

pub struct Text {
    pub text: String,
    /// A point on its baseline.
    pub at: BackendCoord,
    pub size: i32,
    /// Which part of it lies at that point.
    pub anchor: HPos,
    /// Whether it reads upwards.
    pub turned: bool,
}

type Drawn = Result<(), DrawingErrorKind<Infallible>>;

impl Scene {
    fn add(&mut self, element: Element, color: BackendColor) -> Drawn {
        if color.alpha > 0.0 {
            self.elements.push((element, color));
        }
        Ok(())
    }
}

impl DrawingBackend for &mut Scene {
    type ErrorType = Infallible;

    fn get_size(&self) -> (u32, u32) {
        self.size
    }

    fn ensure_prepared(&mut self) -> Drawn {
        Ok(())
    }

    fn present(&mut self) -> Drawn {
        Ok(())
    }

    fn draw_pixel(&mut self, at: BackendCoord, color: BackendColor) -> Drawn {
        self.add(Element::Block(at, (at.0 + 1, at.1 + 1)), color)
    }

    fn draw_line<S: BackendStyle>(&mut self, a: BackendCoord, b: BackendCoord, style: &S) -> Drawn {
        self.draw_path([a, b], style)
    }

    fn draw_rect<S: BackendStyle>(
        &mut self,
        a: BackendCoord,
        b: BackendCoord,
        style: &S,
        fill: bool,
    ) -> Drawn {
        if fill {
            self.add(Element::Block(a, b), style.color())
        } else {
            self.draw_path([a, (b.0, a.1), b, (a.0, b.1), a], style)
        }
    }

    fn draw_path<S: BackendStyle, I: IntoIterator<Item = BackendCoord>>(
        &mut self,
        path: I,
        style: &S,
    ) -> Drawn {
        let points = path.into_iter().collect();
        self.add(Element::Stroke { points, width: style.stroke_width() }, style.color())
    }

    fn draw_circle<S: BackendStyle>(
        &mut self,
        center: BackendCoord,
        radius: u32,
        style: &S,
        _fill: bool,
    ) -> Drawn {
        self.add(Element::Disc { center, radius }, style.color())
    }

    fn fill_polygon<S: BackendStyle, I: IntoIterator<Item = BackendCoord>>(
        &mut self,
        corners: I,
        style: &S,
    ) -> Drawn {
        self.add(Element::Polygon(corners.into_iter().collect()), style.color())
    }

    fn draw_text<S: BackendTextStyle>(&mut self, text: &str, style: &S, at: BackendCoord) -> Drawn {
        if text.is_empty() {
            return Ok(());
        }
        let drop = match style.anchor().v_pos {
            VPos::Top => 0.8,
            VPos::Center => 0.35,
            VPos::Bottom => -0.25,
        };
        let (size, drop) = (style.size() as i32, (drop * style.size()) as i32);
        let turned = matches!(style.transform(), FontTransform::Rotate270);
        let at = if turned { (at.0 + drop, at.1) } else { (at.0, at.1 + drop) };
        let text = Text { text: one_line(text), at, size, anchor: style.anchor().h_pos, turned };
        self.add(Element::Text(text), style.color())
    }
}

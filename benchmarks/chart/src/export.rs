//! PNG and PDF, made from the SVG.

use std::fmt::Display;
use std::sync::{Arc, LazyLock};

use resvg::tiny_skia::{Pixmap, Transform};
use resvg::usvg::fontdb::{Database, Source};
use resvg::usvg::{Options, Tree};
use svg2pdf::{ConversionOptions, PageOptions};

/// A wide chart is then 7 inches across, the width of a two-column page.
const PIXELS_PER_INCH: f32 = 120.0;
const DOTS_PER_PIXEL: f32 = 2.0;

/// The built-in font alone, so that every machine draws the same.
static FONTS: LazyLock<Arc<Database>> = LazyLock::new(|| {
    let mut fonts = Database::new();
    fonts.load_font_source(Source::Binary(Arc::new(dejavu::sans::regular())));
    Arc::new(fonts)
});

/// A chart in every format.
#[derive(Clone, Debug)]
pub struct Files {
    /// The drawing itself.
    pub svg: String,
    /// At 240 dots per inch of the PDF.
    pub png: Vec<u8>,
    /// Vector graphics, with the font embedded.
    pub pdf: Vec<u8>,
}

/// Why a chart could not be converted.
#[derive(Debug, thiserror::Error)]
#[error("cannot convert a chart: {0}")]
pub struct ExportError(String);

fn failed(cause: impl Display) -> ExportError {
    ExportError(cause.to_string())
}

impl Files {
    pub(crate) fn from_svg(svg: String) -> Result<Self, ExportError> {
        let options = Options { fontdb: FONTS.clone(), ..Options::default() };
        let tree = Tree::from_str(&svg, &options).map_err(failed)?;
        let dots = |pixels: f32| (pixels * DOTS_PER_PIXEL) as u32;
        let image = Pixmap::new(dots(tree.size().width()), dots(tree.size().height()));
        let mut image = image.ok_or_else(|| failed("it is too large"))?;
        let zoom = Transform::from_scale(DOTS_PER_PIXEL, DOTS_PER_PIXEL);
        resvg::render(&tree, zoom, &mut image.as_mut());
        let page = PageOptions { dpi: PIXELS_PER_INCH };
        let pdf = svg2pdf::to_pdf(&tree, ConversionOptions::default(), page).map_err(failed)?;
        Ok(Self { svg, png: image.encode_png().map_err(failed)?, pdf })
    }
}

//! Drawings as SVG.

mod axis;
mod lines;
mod raster;

pub use axis::Scale;
pub use lines::{Plot, Rule, Series};
pub use raster::{Panel, raster};

use crate::text::printable;
use axis::Axis;
use normsgd::Method;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

/// Okabe and Ito's colours, which most colour-blind readers can tell apart.
pub const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
    RGBColor(230, 159, 0),
    RGBColor(0, 0, 0),
];
const INK: RGBColor = RGBColor(31, 41, 51);
const GREY: RGBColor = RGBColor(82, 96, 109);
const FAINT: RGBColor = RGBColor(230, 234, 238);

/// Plotters draws at whole coordinates, so a pixel on the page is this many of them.
const PIXEL: i32 = 3;
/// The width of a plot in pixels: about that of a phone.
const WIDTH: i32 = 380;

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<Axis, Axis>>;
type Drawn<T = ()> = Result<T, DrawingAreaErrorKind<std::io::Error>>;

pub fn colour(method: Method) -> RGBColor {
    COLOURS[method.rule() as usize]
}

/// A white drawing of this size in pixels.
fn draw((width, height): (i32, i32), paint: impl FnOnce(&Area) -> Drawn) -> String {
    let mut svg = String::new();
    let size = ((width * PIXEL) as u32, (height * PIXEL) as u32);
    let area = SVGBackend::with_string(&mut svg, size).into_drawing_area();
    let drawn = area.fill(&WHITE).and_then(|()| paint(&area)).and_then(|()| area.present());
    drawn.expect("a string accepts any drawing");
    drop(area);
    let sized = |width, height| format!("width=\"{width}\" height=\"{height}\"");
    svg.replacen(&sized(width * PIXEL, height * PIXEL), &sized(width, height), 1)
}

fn font(pixels: i32, colour: &RGBColor) -> TextStyle<'static> {
    // The SVG backend divides every font size by 1.24.
    ("sans-serif", 1.24 * f64::from(pixels * PIXEL)).into_font().color(colour)
}

/// Writes a line of text whose left end is at this pixel.
fn write(area: &Area, text: &str, style: TextStyle, (x, y): (i32, i32)) -> Drawn {
    let style = style.pos(Pos::new(HPos::Left, VPos::Center));
    area.draw_text(&printable(text), &style, (x * PIXEL, y * PIXEL))
}

fn write_title(area: &Area, title: &str) -> Drawn {
    let bold = font(14, &INK).font.style(FontStyle::Bold).color(&INK);
    write(area, title, bold, (4, 13))
}

/// Axes whose plotting area starts `left` and `top` pixels into `area`.
fn chart<'a, 'b>(
    area: &'a Area<'b>,
    (left, top): (i32, i32),
    (x, x_label): (Axis, &str),
    (y, y_ticks): (Axis, usize),
) -> Drawn<Chart<'a, 'b>> {
    let mut chart = ChartBuilder::on(area)
        .margin_top(top * PIXEL)
        .margin_right(14 * PIXEL)
        .x_label_area_size(38 * PIXEL)
        .y_label_area_size(left * PIXEL)
        .build_cartesian_2d(x, y)?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .bold_line_style(if y_ticks > 0 { FAINT } else { WHITE }.stroke_width(PIXEL as u32))
        .axis_style(GREY.stroke_width(2))
        .set_all_tick_mark_size(3 * PIXEL)
        .label_style(font(12, &GREY))
        .x_labels(6)
        .y_labels(y_ticks)
        .x_desc(x_label)
        .draw()?;
    Ok(chart)
}

//! Which weights are nonzero when: a row for each weight, filled wherever it is nonzero.

use super::{Axis, GREY, PIXEL, Scale, WIDTH, chart, draw, font, write, write_title};
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use std::fmt::Write;
use std::ops::Range;

const HEIGHT: i32 = 380;
/// Pixels between the two bands of rows.
const GAP: f64 = 7.0;

pub struct Panel<'a> {
    pub title: &'a str,
    pub subtitle: String,
    pub colour: RGBColor,
    /// The length of the run, and its unit.
    pub length: (f64, String),
    /// The weights that the optimum keeps, and those that it drops: a flag for each record.
    pub bands: [&'a [Vec<bool>]; 2],
}

/// The panels side by side.
pub fn raster(panels: &[Panel]) -> String {
    let mut cells = String::new();
    let svg = draw((WIDTH * panels.len() as i32, HEIGHT), |whole| {
        for (panel, area) in panels.iter().zip(whole.split_evenly((1, panels.len()))) {
            write_title(&area, panel.title)?;
            write(&area, &panel.subtitle, font(12, &GREY), (4, 33))?;
            let axis = |end| Axis::around(Scale::FromZero, [end].into_iter(), 0.0);
            let chart =
                chart(&area, (24, 48), (axis(panel.length.0), &panel.length.1), (axis(1.0), 0))?;
            let (across, down) = chart.plotting_area().get_pixel_range();

            // Each band has room for its label, however few its rows.
            let [kept, dropped] = panel.bands.map(|rows| rows.len() as f64);
            let share = (kept / (kept + dropped).max(1.0)).clamp(0.33, 0.67);
            let (top, bottom) = (f64::from(down.start), f64::from(down.end - PIXEL));
            let (split, gap) = (top + share * (bottom - top), GAP * f64::from(PIXEL) / 2.0);
            let bands = [
                (top..split - gap, "optimum keeps", 0.5),
                (split + gap..bottom, "optimum drops", 1.0),
            ];
            for (rows, (down, label, opacity)) in panel.bands.iter().zip(bands) {
                let style = font(12, &GREY).transform(FontTransform::Rotate270);
                let at = (across.start - 12 * PIXEL, down.start.midpoint(down.end) as i32);
                whole.draw_text(label, &style.pos(Pos::new(HPos::Center, VPos::Center)), at)?;
                let corners =
                    [(across.start + 2, down.start as i32), (across.end, down.end as i32)];
                whole.draw(&Rectangle::new(corners, RGBColor(244, 246, 248).filled()))?;
                cells += &path(rows, &across, &down, panel.colour, opacity);
            }
        }
        Ok(())
    });
    svg.replace("</svg>", &(cells + "</svg>"))
}

/// One path for all the runs of nonzeros: a tenth of the bytes of a rectangle for each.
fn path(
    rows: &[Vec<bool>],
    across: &Range<i32>,
    down: &Range<f64>,
    RGBColor(red, green, blue): RGBColor,
    opacity: f64,
) -> String {
    let mut runs = String::new();
    for (y, row) in rows.iter().enumerate() {
        let mut x = 0;
        for run in row.chunk_by(|a, b| a == b) {
            if run[0] {
                write!(runs, "M{x} {y}.5h{}", run.len()).expect("a string accepts any text");
            }
            x += run.len();
        }
    }
    let width = across.len() as f64 / rows.first().map_or(1, Vec::len).max(1) as f64;
    let height = (down.end - down.start) / rows.len().max(1) as f64;
    format!(
        "<path transform=\"matrix({width:.4} 0 0 {height:.4} {} {:.1})\" stroke=\"rgb({red},{green},{blue})\" \
         opacity=\"{opacity}\" stroke-width=\"0.85\" d=\"{runs}\"/>\n",
        across.start, down.start
    )
}

//! Line plots, with a band for each line's spread.

use super::{Area, Axis, Chart, Drawn, GREY, INK, PIXEL, Scale, WIDTH};
use super::{chart, draw, font, write, write_title};
use crate::page::Figure;
use crate::table::{Cell, Table};
use plotters::prelude::*;

/// The height in pixels without the legend, and that of a line of the legend.
const HEIGHT: (i32, i32) = (262, 17);
/// The legend cuts names at this many characters.
const LONGEST_NAME: usize = 44;

pub struct Series {
    pub name: String,
    pub colour: RGBColor,
    /// x, with the low end, the middle and the high end of y. NaN breaks the line.
    pub points: Vec<(f64, [f64; 3])>,
}

impl Series {
    /// A line with no band.
    pub fn line(name: &str, colour: RGBColor, points: impl Iterator<Item = (f64, f64)>) -> Self {
        Self { name: name.into(), colour, points: points.map(|(x, y)| (x, [y; 3])).collect() }
    }
}

/// A dashed line across the plot, with its name.
#[derive(Clone, Copy)]
pub enum Rule {
    AtX(&'static str, f64),
    AtY(&'static str, f64),
}

pub struct Plot<'a> {
    /// It names the y axis too.
    pub title: &'a str,
    pub x: (&'a str, Scale),
    pub y: Scale,
    pub series: Vec<Series>,
    pub rule: Option<Rule>,
    /// Whether each point gets a dot, and each NaN a cross at the top.
    pub dots: bool,
}

impl<'a> Plot<'a> {
    pub fn new(title: &'a str, x: (&'a str, Scale), y: Scale, series: Vec<Series>) -> Self {
        Self { title, x, y, series, rule: None, dots: false }
    }

    pub fn figure(&self) -> Figure {
        let legend = self.legend();
        let lines = legend.last().map_or(0, |(_, (_, line))| line + 1);
        let svg = draw((WIDTH, HEIGHT.0 + lines * HEIGHT.1), |area| {
            write_title(area, self.title)?;
            self.draw_legend(area, &legend)?;
            let (x, y) = self.axes();
            let mut chart = chart(area, (54, 32 + lines * HEIGHT.1), (x, self.x.0), (y, 6))?;
            self.draw_rule(&mut chart)?;
            // The first series is drawn last, on top.
            (0..self.series.len()).rev().try_for_each(|index| self.draw_series(&mut chart, index))
        });
        Figure::new(&format!("{} by {}", self.title, self.x.0), svg, &self.table())
    }

    fn axes(&self) -> (Axis, Axis) {
        let points = || self.series.iter().flat_map(|series| &series.points);
        let level = if let Some(Rule::AtY(_, level)) = self.rule { Some(level) } else { None };
        let room = if self.dots { 0.04 } else { 0.0 };
        (
            Axis::around(self.x.1, points().map(|point| point.0), room),
            Axis::around(self.y, points().flat_map(|point| point.1).chain(level), 0.06),
        )
    }

    fn table(&self) -> Table {
        let rows = self.series.iter().flat_map(|series| {
            series.points.iter().map(|&(x, [low, middle, high])| {
                let numbers = [x, middle, low, high].map(|value| Cell::number(value, 4));
                [Cell::text(&series.name)].into_iter().chain(numbers).collect()
            })
        });
        Table::new(["series", self.x.0, self.title, "low", "high"], rows)
    }

    /// The name of each series and of the rule, with its left end in pixels and its line.
    fn legend(&self) -> Vec<(String, (i32, i32))> {
        let rule = self.rule.map(|(Rule::AtX(name, _) | Rule::AtY(name, _))| name);
        let (mut left, mut line) = (4, 0);
        let place = |name: &str| {
            let mut shown: String = name.chars().take(LONGEST_NAME).collect();
            shown.extend((shown.len() < name.len()).then_some('…'));
            let letters = shown.chars().map(|c| if c > '\u{2e7f}' { 12 } else { 7 });
            let width = 28 + letters.sum::<i32>();
            if left > 4 && left + width > WIDTH {
                (left, line) = (4, line + 1);
            }
            left += width;
            (shown, (left - width, line))
        };
        self.series.iter().map(|series| &*series.name).chain(rule).map(place).collect()
    }

    fn draw_legend(&self, area: &Area, legend: &[(String, (i32, i32))]) -> Drawn {
        legend.iter().enumerate().try_for_each(|(index, &(ref name, (left, line)))| {
            let y = 33 + line * HEIGHT.1;
            let key = vec![(left * PIXEL, y * PIXEL), ((left + 13) * PIXEL, y * PIXEL)];
            match self.series.get(index) {
                Some(series) => area.draw(&PathElement::new(key, series.colour.stroke_width(8)))?,
                None => area.draw(&dashes(key))?,
            }
            write(area, name, font(12, &INK), (left + 17, y))
        })
    }

    fn draw_rule(&self, chart: &mut Chart) -> Drawn {
        let (x, y) = (chart.x_range(), chart.y_range());
        let ends = self.rule.map(|rule| match rule {
            Rule::AtX(_, at) => vec![(at, y.start), (at, y.end)],
            Rule::AtY(_, at) => vec![(x.start, at), (x.end, at)],
        });
        chart.draw_series(ends.map(dashes)).map(drop)
    }

    fn draw_series(&self, chart: &mut Chart, index: usize) -> Drawn {
        let Series { colour, points, .. } = &self.series[index];
        let is_missing = |(_, y): &(f64, [f64; 3])| y[1].is_nan();
        for part in points.split(is_missing) {
            let edge = |k: usize| part.iter().map(move |&(x, y)| (x, y[k]));
            if part.iter().any(|(_, y)| y[0] < y[2]) {
                let outline: Vec<_> = edge(0).chain(edge(2).rev()).collect();
                chart.draw_series([Polygon::new(outline, colour.mix(0.18))])?;
            }
            chart
                .draw_series([PathElement::new(Vec::from_iter(edge(1)), colour.stroke_width(5))])?;
            let dots = edge(1).filter(|_| self.dots && points.len() <= 30 || part.len() == 1);
            chart.draw_series(dots.map(|at| Circle::new(at, 8, colour.filled())))?;
        }
        let (top, down) = (chart.y_range().end, index as i32 * 8 * PIXEL);
        let missing = points.iter().filter(|point| self.dots && is_missing(point));
        let cross = || Cross::new((0, down), 8, colour.stroke_width(4));
        chart.draw_series(missing.map(|&(x, _)| EmptyElement::at((x, top)) + cross())).map(drop)
    }
}

fn dashes<C: Clone>(
    ends: Vec<C>,
) -> plotters::element::DashedPathElement<std::vec::IntoIter<C>, i32> {
    plotters::element::DashedPathElement::new(ends, 4 * PIXEL, 3 * PIXEL, GREY.stroke_width(3))
}

//! Charts as SVG.

use std::ops::Range;

use plotters::prelude::*;

/// More points than this cannot be told apart, and only make the file large.
const MOST_POINTS: usize = 1500;

/// A legend with more entries than this would hide the chart.
const MOST_LABELS: usize = 6;

/// The palette of Okabe and Ito, which suits colour-blind readers.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(60, 60, 60),
];

/// A figure with linear axes.
#[derive(Default)]
pub(super) struct Chart {
    pub(super) title: String,
    axes: [&'static str; 2],
    lines: Vec<(String, Vec<(f64, f64)>)>,
    /// The position, value and error of each marked point.
    marks: Vec<[f64; 3]>,
    /// If there are any, mark `k` is the top of the bar with name `k`.
    bars: Vec<String>,
}

fn padded(values: impl Iterator<Item = f64>) -> Range<f64> {
    let (low, high) =
        values.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), x| (low.min(x), high.max(x)));
    let margin = (0.04 * (high - low)).max(1e-6 * high.abs().max(1.0));
    low - margin..high + margin
}

/// A number at a tick, without the rounding of its position.
fn tick(value: &f64) -> String {
    ((value * 1e9).round() / 1e9 + 0.0).to_string()
}

impl Chart {
    pub(super) fn new(title: impl Into<String>, axes: [&'static str; 2]) -> Self {
        Self { title: title.into(), axes, ..Self::default() }
    }

    /// Adds a line, which is in the legend unless its `label` is empty.
    pub(super) fn line(
        mut self,
        label: impl Into<String>,
        points: impl IntoIterator<Item = (f64, f64)>,
    ) -> Self {
        let points: Vec<_> =
            points.into_iter().filter(|(x, y)| x.is_finite() && y.is_finite()).collect();
        let stride = points.len().div_ceil(MOST_POINTS).max(1);
        self.lines.push((label.into(), points.into_iter().step_by(stride).collect()));
        self
    }

    /// Adds points with error bars.
    pub(super) fn marks(mut self, marks: impl IntoIterator<Item = [f64; 3]>) -> Self {
        self.marks.extend(marks.into_iter().filter(|mark| mark.iter().all(|x| x.is_finite())));
        self
    }

    /// Makes it a bar chart of names, values and errors.
    pub(super) fn bars(mut self, bars: impl IntoIterator<Item = (String, f64, f64)>) -> Self {
        for (name, value, error) in bars {
            self.marks.push([self.bars.len() as f64, value, error]);
            self.bars.push(name);
        }
        self
    }

    /// `None` if there is nothing to draw.
    pub(super) fn svg(&self) -> Option<String> {
        let mut points: Vec<(f64, f64)> =
            self.lines.iter().flat_map(|(_, points)| points).copied().collect();
        points
            .extend(self.marks.iter().flat_map(|&[x, y, error]| [(x, y - error), (x, y + error)]));
        points.extend(
            (0..self.bars.len()).flat_map(|k| [(k as f64 - 0.5, 0.0), (k as f64 + 0.5, 0.0)]),
        );
        let mut svg = String::new();
        (points.len() > 1)
            .then(|| self.draw(&mut svg, &points).expect("a string takes any drawing"))?;
        Some(svg)
    }

    fn draw(
        &self,
        svg: &mut String,
        points: &[(f64, f64)],
    ) -> Result<(), Box<dyn std::error::Error>> {
        let area = SVGBackend::with_string(svg, (520, 300)).into_drawing_area();
        let ranges = (
            padded(points.iter().map(|point| point.0)),
            padded(points.iter().map(|point| point.1)),
        );
        let mut chart = ChartBuilder::on(&area)
            .margin(10)
            .x_label_area_size(42)
            .y_label_area_size(70)
            .build_cartesian_2d(ranges.0, ranges.1)?;
        let across = |x: &f64| match self.bars.get(x.round() as usize) {
            None if self.bars.is_empty() => tick(x),
            name => name
                .filter(|_| (x - x.round()).abs() < 1e-6 && *x > -0.5)
                .cloned()
                .unwrap_or_default(),
        };
        chart
            .configure_mesh()
            .disable_mesh()
            .x_desc(self.axes[0])
            .y_desc(self.axes[1])
            .x_labels(self.bars.len().clamp(7, 16) + 1)
            .y_labels(6)
            .x_label_formatter(&across)
            .y_label_formatter(&tick)
            .label_style(("sans-serif", 15))
            .draw()?;
        let labelled = self.lines.len() <= MOST_LABELS
            && self.lines.iter().any(|(label, _)| !label.is_empty());
        for ((label, points), colour) in self.lines.iter().zip(COLOURS.into_iter().cycle()) {
            let line = chart.draw_series(LineSeries::new(points.iter().copied(), colour))?;
            if labelled {
                line.label(label).legend(move |(x, y)| {
                    PathElement::new([(x, y), (x + 16, y)], colour.stroke_width(2))
                });
            }
        }
        let bar = |&[x, y, _]: &[f64; 3]| {
            Rectangle::new([(x - 0.35, 0.0), (x + 0.35, y)], COLOURS[5].filled())
        };
        chart.draw_series(self.marks.iter().take(self.bars.len()).map(bar))?;
        let error_bar =
            |&[x, y, error]: &[f64; 3]| PathElement::new([(x, y - error), (x, y + error)], BLACK);
        chart.draw_series(self.marks.iter().map(error_bar))?;
        chart.draw_series(
            self.marks
                .iter()
                .skip(self.bars.len())
                .map(|&[x, y, _]| Circle::new((x, y), 3, COLOURS[0].filled())),
        )?;
        if labelled {
            let rises = self.lines[0]
                .1
                .first()
                .zip(self.lines[0].1.last())
                .is_some_and(|(first, last)| first.1 < last.1);
            chart
                .configure_series_labels()
                .position(if rises {
                    SeriesLabelPosition::LowerRight
                } else {
                    SeriesLabelPosition::UpperRight
                })
                .background_style(WHITE.mix(0.8))
                .label_font(("sans-serif", 15))
                .draw()?;
        }
        Ok(area.present()?)
    }
}

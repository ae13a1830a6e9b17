//! How a plant's variables change along a run, with a chart for each.

use itertools::Itertools;
use serde::Serialize;

use crate::report::TraceLine;

/// Of the area inside the axes, in pixels.
const SIZE: [f64; 2] = [560.0, 160.0];
const MOST_TICKS: f64 = 8.0;

#[derive(Serialize)]
pub struct Chart<'a> {
    name: &'a str,
    size: [f64; 2],
    points: Vec<Point<'a>>,
    /// Of time and of the variable, each with its offset along the axis.
    ticks: [Vec<(f64, String)>; 2],
}

#[derive(Serialize)]
struct Point<'a> {
    x: f64,
    y: f64,
    text: &'a str,
}

/// Runs from one round number to another.
struct Axis {
    first: f64,
    step: f64,
    steps: f64,
    length: f64,
}

impl Axis {
    fn new(values: impl Iterator<Item = f64>, length: f64) -> Self {
        let (least, most) = values.minmax().into_option().unwrap_or_default();
        let finest = if most > least { (most - least) / MOST_TICKS } else { 1.0 };
        let decade = 10f64.powf(finest.log10().floor());
        let step = [1.0, 2.0, 5.0].map(|it| it * decade).into_iter().find(|&it| it >= finest).unwrap_or(10.0 * decade);
        let first = (least / step).floor() * step;
        Self { first, step, steps: ((most - first) / step).ceil().clamp(1.0, 2.0 * MOST_TICKS), length }
    }

    fn offset(&self, value: f64) -> f64 {
        ((value - self.first) / (self.step * self.steps) * self.length).round()
    }

    fn ticks(&self) -> Vec<(f64, String)> {
        let places = (-self.step.log10().floor()).clamp(0.0, 12.0) as usize;
        let values = (0..=self.steps as u32).map(|it| self.first + f64::from(it) * self.step);
        values.map(|it| (self.offset(it), format!("{it:.places$}"))).collect()
    }
}

pub fn charts(trace: &[TraceLine]) -> Vec<Chart<'_>> {
    let moments = trace.iter().filter_map(|line| Some((line.scene.plant.as_ref()?, line.text.as_str()))).collect_vec();
    let times = Axis::new(moments.iter().map(|it| it.0.time), SIZE[0]);
    let names = moments.iter().flat_map(|it| it.0.values.keys()).unique();
    let chart = |name| {
        let own = moments.iter().filter_map(|(gauges, text)| Some((gauges.time, *gauges.values.get(name)?, *text)));
        let values = Axis::new(own.clone().map(|it| it.1), SIZE[1]);
        let points =
            own.map(|(time, value, text)| Point { x: times.offset(time), y: SIZE[1] - values.offset(value), text });
        Chart { name, size: SIZE, points: points.collect(), ticks: [times.ticks(), values.ticks()] }
    };
    names.map(String::as_str).map(chart).collect()
}

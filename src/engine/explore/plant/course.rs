//! One run of a plant with its controller, with a number for everything.

use itertools::Itertools;
use num_traits::ToPrimitive;

use super::{
    search::{Arrival, Search},
    zone::{Linear, Number, Zone, in_digits},
};
use crate::{
    evidence::{Gauges, TraceLine},
    spec::{Actor, Move, Run, Source},
};

/// The variables change at a steady rate from one of these to the next.
struct Moment {
    time: Number,
    /// Of the analog variables and the parameters.
    values: Vec<Number>,
    /// Of the call that is then made, if one is.
    moves: Vec<Move>,
}

pub struct Course<'c> {
    names: &'c [&'c str],
    analogs: usize,
    /// The initialiser's.
    opening: Vec<Move>,
    moments: Vec<Moment>,
}

impl<'c> Course<'c> {
    /// Picks a point of the last zone, and goes back from there. No parameter may be open.
    pub fn to(search: &mut Search<'c, '_>, last: Arrival) -> Option<Self> {
        let (physics, mut arrival, mut to) = (search.physics, last, None);
        let (mut later, mut backwards) = (Zone::default(), Vec::new());
        let at = |values: &[Number], variables: &mut dyn Iterator<Item = usize>| {
            let each = variables.zip(values).map(|(it, value)| Linear::variable(it).equal_to(&value.clone().into()));
            each.fold(Zone::default(), |all, it| all.and(&it))
        };
        while let Some(zone) = search.nodes[arrival.from].zone.clone() {
            let (state, scene) = (search.nodes[arrival.from].state, search.scene(search.nodes[arrival.from].state));
            let end = Some(arrival.zone.and(&later)).filter(|it| !it.is_empty())?.sample(physics.changing());
            let point = at(&end, &mut physics.changing());
            let lapses = physics.lapses(&scene, &zone).ok()?.partway;
            let ways = lapses.iter().map(|it| physics.arrivals(&zone, it).and(&point)).find(|it| !it.is_empty())?;
            let changes = ways.sample(physics.changing().map(|it| physics.change_of(it)));
            let start = end.iter().zip(&changes).map(|(end, change)| end - change).collect_vec();
            let moves = if arrival.is_plants { search.call_at(arrival.from, &point, to)? } else { arrival.moves };
            let fixed = search.variables[physics.parameters()].iter().filter_map(Linear::as_number);
            let values = end[..physics.analogs].iter().chain(fixed).cloned().collect();
            backwards.push(Moment { time: -changes.last()?.clone(), values, moves });
            (arrival, to) = (search.nodes[arrival.from].arrival.clone()?, Some(state));
            // The plant's call has set the clock.
            later = at(&start[..start.len() - usize::from(arrival.is_plants)], &mut physics.changing());
        }
        let mut moments = backwards.into_iter().rev().collect_vec();
        (1..moments.len()).for_each(|at| moments[at].time = &moments[at].time + &moments[at - 1].time);
        Some(Self { names: physics.names, analogs: physics.analogs, opening: arrival.moves, moments })
    }

    pub fn run(&self) -> Run {
        Run { moves: self.opening.iter().chain(self.moments.iter().flat_map(|it| &it.moves)).cloned().collect() }
    }

    /// As in "at time 4, level is 10.5".
    pub fn ending(&self) -> String {
        self.moments.last().map(|it| self.text(it)).unwrap_or_default()
    }

    fn text(&self, Moment { time, values, .. }: &Moment) -> String {
        let values = self.names.iter().zip(values).map(|(name, value)| format!("{name} is {}", in_digits(value)));
        format!("at time {}, {}", in_digits(time), values.format(" and "))
    }

    /// Puts each moment before its call, in the run's story. Those whose calls it leaves out come first.
    pub fn tell(&self, story: Vec<TraceLine>, source: &Source) -> Vec<TraceLine> {
        let line = |moment: &Moment| {
            let mut line = TraceLine::new(Actor::Client(0), source, self.text(moment));
            let rounded = |it: &Number| it.to_f64().unwrap_or_default();
            let values =
                self.names[..self.analogs].iter().zip(&moment.values).map(|(name, it)| ((*name).into(), rounded(it)));
            line.scene.plant = Some(Gauges { time: rounded(&moment.time), values: values.collect() });
            line
        };
        let calls = self.moments.iter().filter(|it| !it.moves.is_empty()).count();
        let starts =
            story.iter().positions(|it| it.scene.call).skip(usize::from(!self.opening.is_empty())).collect_vec();
        let (mut moments, mut lines) = (self.moments.iter(), Vec::new());
        if starts.len() != calls {
            lines.extend(moments.by_ref().take(calls).map(line));
        }
        for (at, told) in story.into_iter().enumerate() {
            lines.extend((starts.len() == calls && starts.contains(&at)).then(|| moments.next().map(line)).flatten());
            lines.push(told);
        }
        lines.into_iter().chain(moments.map(line)).collect()
    }
}

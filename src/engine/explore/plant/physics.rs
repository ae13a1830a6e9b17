//! How a plant's variables start, change and are read.
//!
//! A zone has the analog variables, the parameters, and then the time that is left until the next call. A lapse of
//! time also has, after those, how much each of them changes.

use std::ops::Range;

use itertools::Itertools;
use num_traits::{Signed, ToPrimitive};

use super::{
    reals::{Reader, Real, Result, Scene},
    zone::{Bound, Linear, Number, Zone, whole},
};
use crate::spec::{
    Expr,
    plant::{Interval, Plant, Rounding},
};

/// An argument that can have more values than this gets only some.
const MAX_READINGS: i128 = 4_096;

pub struct Physics<'p> {
    pub names: &'p [&'p str],
    pub analogs: usize,
    starts: Vec<Option<[Real; 2]>>,
    flows: Vec<(usize, Option<Expr>, [Real; 2])>,
    period: Real,
    arguments: Vec<(Rounding, Real)>,
}

/// How the variables can change in one state of the C.
pub struct Lapses {
    /// Between them, up to any moment before the next call or at it.
    pub partway: Vec<Zone>,
    pub until_call: Zone,
}

/// Values of the call's arguments, with where they are read.
pub struct Readings {
    pub each: Vec<(Vec<i128>, Zone)>,
    pub are_all: bool,
}

impl<'p> Physics<'p> {
    pub fn new(plant: &Plant, names: &'p [&'p str], reader: &mut Reader) -> Result<Self> {
        fn ends(reader: &mut Reader, [low, high]: &Interval) -> Result<[Real; 2]> {
            Ok([reader.real(low)?, reader.real(high)?])
        }
        let starts = plant.analogs.iter().map(|it| Some(&it.1)).chain(plant.parameters.iter().map(|it| it.1.as_ref()));
        let starts = starts.map(|range| range.map(|it| ends(reader, it)).transpose()).try_collect()?;
        let mut flows = Vec::new();
        for flow in &plant.flows {
            let when = flow.when.as_ref().map(|it| reader.code(it)).transpose()?;
            flows.push((flow.variable, when, ends(reader, &flow.rate)?));
        }
        let arguments =
            plant.arguments.iter().map(|(rounding, it)| reader.real(it).map(|it| (*rounding, it))).try_collect()?;
        Ok(Self { names, analogs: plant.analogs.len(), starts, flows, period: reader.real(&plant.period)?, arguments })
    }

    pub fn parameters(&self) -> Range<usize> {
        self.analogs..self.names.len()
    }

    pub fn clock(&self) -> usize {
        self.names.len()
    }

    pub fn changing(&self) -> impl Iterator<Item = usize> + use<> {
        (0..self.analogs).chain([self.clock()])
    }

    pub fn change_of(&self, variable: usize) -> usize {
        self.clock() + 1 + variable
    }

    /// The first call is due. Parameters have only values that make the period and the ranges of rates real ones.
    pub fn start(&self, scene: &Scene) -> Result<Zone> {
        let mut zone = Linear::variable(self.clock()).equal_to(&Linear::default());
        for (variable, [low, high]) in self.starts.iter().enumerate().filter_map(|(at, it)| Some((at, it.as_ref()?))) {
            zone = zone.and(&scene.variables[variable].between([&scene.sum(low)?, &scene.sum(high)?]));
        }
        let ranges = self.flows.iter().map(|(.., [low, high])| Ok(scene.sum(low)?.at_most(&scene.sum(high)?)));
        let bounds = ranges.chain([scene.sum(&self.period).map(|it| Linear::default().below(&it))]);
        let sensible: Zone = bounds.filter_map(Result::ok).filter(Bound::has_variables).collect();
        Some(zone.and(&sensible)).filter(|it| !it.is_empty()).ok_or_else(|| "a range is empty".into())
    }

    /// The time to the next call is set.
    pub fn after_call(&self, scene: &Scene, zone: &Zone) -> Result<Zone> {
        let period = scene.sum(&self.period)?;
        if !zone.and(&period.at_most(&Linear::default()).into()).is_empty() {
            return Err("the time between calls must be more than 0".into());
        }
        Ok(zone.keeping(|it| it != self.clock()).and(&Linear::variable(self.clock()).equal_to(&period)))
    }

    pub fn lapses(&self, scene: &Scene, zone: &Zone) -> Result<Lapses> {
        let (left, zero) = (Linear::variable(self.clock()), Linear::default());
        let time = -&Linear::variable(self.change_of(self.clock()));
        let (mut partway, mut until_call) = (vec![time.between([&zero, &left])], time.equal_to(&left));
        for variable in 0..self.analogs {
            let (change, [low, high]) = (Linear::variable(self.change_of(variable)), self.rate(scene, zone, variable)?);
            if let (Some(low), Some(high)) = (low.as_number(), high.as_number()) {
                let drift = change.between([&(&time * low), &(&time * high)]);
                (partway, until_call) = (partway.iter().map(|it| it.and(&drift)).collect(), until_call.and(&drift));
                continue;
            }
            // An open rate times an open time is not linear, but one variable passes through all that is on its way.
            let period = match zone.range(&left) {
                [Some((least, _)), Some((most, _))] if least == most && self.analogs == 1 => least,
                _ => return Err(OPEN_RATE.into()),
            };
            let [low, high] = [&low * &period, &high * &period];
            partway =
                [[&low, &zero], [&zero, &high], [&zero, &zero]].map(|it| partway[0].and(&change.between(it))).into();
            until_call = until_call.and(&change.between([&low, &high]));
        }
        Ok(Lapses { partway, until_call })
    }

    /// Where several lines hold, it may follow now one and now another.
    fn rate(&self, scene: &Scene, zone: &Zone, variable: usize) -> Result<[Linear; 2]> {
        let (mut hull, name): (Option<[Linear; 2]>, _) = (None, self.names[variable]);
        for (_, when, [low, high]) in self.flows.iter().filter(|it| it.0 == variable) {
            if when.as_ref().map(|it| scene.number(it)).transpose()? == Some(0) {
                continue;
            }
            let [low, high] = [scene.sum(low)?, scene.sum(high)?];
            if [&low, &high].iter().any(|it| (0..self.analogs).any(|analog| it.has(analog))) {
                return Err(format!("the rate of `{name}` depends on an analog variable, which is not linear"));
            }
            if !zone.and(&high.below(&low).into()).is_empty() {
                return Err(format!("a range of rates of `{name}` is empty"));
            }
            let is_less = |a: &Linear, b: &Linear| (a - b).as_number().map(Signed::is_negative).ok_or(OPEN_RATE);
            hull = Some(match hull {
                Some([least, most]) => {
                    [if is_less(&low, &least)? { low } else { least }, if is_less(&high, &most)? { most } else { high }]
                }
                None => [low, high],
            });
        }
        hull.ok_or_else(|| format!("the C can be in a state in which no line gives the rate of `{name}`"))
    }

    /// The points that the lapse leads to from the zone, each with the changes that lead there.
    pub fn arrivals(&self, zone: &Zone, lapse: &Zone) -> Zone {
        let before = |it| &Linear::variable(it) - &Linear::variable(self.change_of(it));
        self.changing().fold(zone.and(lapse), |all, it| all.with(it, &before(it)))
    }

    pub fn after(&self, zone: &Zone, lapse: &Zone) -> Zone {
        self.arrivals(zone, lapse).keeping(|it| it <= self.clock()).tidied()
    }

    pub fn readings(&self, scene: &Scene, zone: &Zone) -> Result<Readings> {
        let mut readings = Readings { each: vec![(Vec::new(), zone.clone())], are_all: true };
        for (rounding, argument) in &self.arguments {
            for (earlier, zone) in std::mem::take(&mut readings.each) {
                let room = (MAX_READINGS - readings.each.len() as i128).max(1);
                let (values, are_all) = values(scene, &zone, (*rounding, argument), room)?;
                readings.are_all &= are_all;
                readings.each.extend(values.into_iter().map(|(value, zone)| ([&earlier[..], &[value]].concat(), zone)));
            }
        }
        Ok(readings)
    }
}

const OPEN_RATE: &str = "a parameter can be in a rate only with one analog variable, one line for it in each state, a \
                         fixed period, and no other function that changes the state";

/// At most `room` values of one argument, each with its part of the zone, and whether those are all.
fn values(
    scene: &Scene,
    zone: &Zone,
    (rounding, argument): (Rounding, &Real),
    room: i128,
) -> Result<(Vec<(i128, Zone)>, bool)> {
    if argument.is_condition() {
        let parts = [0, 1].map(|truth| {
            scene.split(zone, argument, truth == 1).map(|parts| parts.into_iter().map(move |it| (truth, it)))
        });
        return Ok((parts.into_iter().flatten_ok().try_collect()?, true));
    }
    let value = scene.sum(argument)?;
    let (sign, value) = match rounding {
        Rounding::Floor => (1, value),
        Rounding::Ceiling => (-1, -&value),
        Rounding::Nearest => (1, &value + &(whole(1) / whole(2)).into()),
        Rounding::None if value.as_number().is_some_and(Number::is_integer) => (1, value),
        Rounding::None => return Err("an argument is a real number; pass `floor`, `ceil` or `round` of it".into()),
    };
    let ends = zone.range(&value).map(|end| end?.0.floor().to_i64().map(i128::from));
    let first = ends[0].or(ends[1].map(|it| it + 1 - room)).unwrap_or(-room / 2);
    let last = ends[1].unwrap_or(i128::MAX).min(first + room - 1);
    let part = |it| {
        let bounds = [Linear::from(whole(it)).at_most(&value), value.below(&whole(it + 1).into())];
        (sign * it, zone.and(&Zone::from_iter(bounds)))
    };
    let parts = (first..=last).map(part).filter(|(it, zone)| ![first, last].contains(&(sign * it)) || !zone.is_empty());
    Ok((parts.collect(), ends == [Some(first), Some(last)]))
}

//! Every state of the C with every zone that the plant can then be in, breadth first.

use std::collections::BTreeSet;

use hashbrown::HashMap;
use itertools::Itertools;

use super::{
    controller::{Controller, StateId, Way},
    physics::Physics,
    reals::{Real, Result, Scene},
    zone::{Linear, Zone},
};
use crate::{evidence::Target, limits::Limits, spec::Move};

/// What a search looks for.
pub enum Aim {
    /// A moment at which the condition has this truth.
    Moment(Real, bool),
    Targets(BTreeSet<Target>),
}

pub struct Node {
    pub state: StateId,
    /// As the last call left it. It is `None` until the initialiser has returned.
    pub zone: Option<Zone>,
    pub arrival: Option<Arrival>,
    /// How many calls the plant has made.
    pub calls: usize,
}

/// From a node, time passes to a point of a zone, and then a call may be made.
#[derive(Clone)]
pub struct Arrival {
    pub from: usize,
    pub zone: Zone,
    pub moves: Vec<Move>,
    pub is_plants: bool,
}

pub struct Search<'s, 'm> {
    pub physics: &'s Physics<'s>,
    pub controller: Controller<'s, 'm>,
    pub variables: Vec<Linear>,
    aim: &'s Aim,
    pub nodes: Vec<Node>,
    covered: HashMap<StateId, Vec<Zone>>,
    /// The first time that the aim was met.
    pub hit: Option<Arrival>,
    /// The values of the parameters that the plant allows, and those for which the aim was met.
    pub allowed: Vec<Zone>,
    pub met: Vec<Zone>,
    pub reached: BTreeSet<Target>,
    pub has_all_readings: bool,
    /// If the search was cut short, all runs with so many of the plant's calls were followed.
    pub horizon: Option<usize>,
    work: usize,
}

impl<'s, 'm> Search<'s, 'm> {
    pub fn new(physics: &'s Physics, controller: Controller<'s, 'm>, variables: Vec<Linear>, aim: &'s Aim) -> Self {
        Self {
            physics,
            controller,
            variables,
            aim,
            nodes: Vec::new(),
            covered: HashMap::new(),
            hit: None,
            allowed: Vec::new(),
            met: Vec::new(),
            reached: BTreeSet::new(),
            has_all_readings: true,
            horizon: None,
            work: 0,
        }
    }

    /// `budget` counts the zones that are compared.
    pub fn run(&mut self, budget: usize, limits: &Limits) -> Result<()> {
        let first = Vec::from_iter(self.controller.mover.log.reached.iter().map(|it| it.0));
        self.nodes.push(Node { state: 0, zone: None, arrival: None, calls: 0 });
        let arrival = Arrival { from: 0, zone: Zone::default(), moves: Vec::new(), is_plants: false };
        match self.controller.has_started(0) {
            true => self.take(arrival, &Way { moves: Vec::new(), to: Some(0), reached: first })?,
            false => self.controller.ways(0, None)?.iter().try_for_each(|way| self.take(arrival.clone(), way))?,
        }
        let mut next = 1;
        while next < self.nodes.len() && !self.is_met_throughout() {
            if self.work + self.controller.mover.work as usize / 64 > budget || limits.expired() {
                self.horizon = self.nodes[next..].iter().map(|it| it.calls).min();
                break;
            }
            self.expand(next)?;
            next += 1;
        }
        Ok(())
    }

    pub fn is_met_throughout(&self) -> bool {
        self.hit.is_some() && self.allowed.iter().all(|it| it.outside(&self.met).is_empty())
    }

    pub fn scene(&self, state: StateId) -> Scene<'_> {
        Scene { machine: self.controller.machine(state), variables: &self.variables }
    }

    fn expand(&mut self, from: usize) -> Result<()> {
        let (physics, Node { state, zone: Some(zone), .. }) = (self.physics, &self.nodes[from]) else { return Ok(()) };
        let (state, zone) = (*state, zone.clone());
        let lapses = physics.lapses(&self.scene(state), &zone)?;
        let arrival = |zone, is_plants| Arrival { from, zone, moves: Vec::new(), is_plants };
        for moments in lapses.partway.iter().map(|it| physics.after(&zone, it)).filter(|it| !it.is_empty()) {
            if let Aim::Moment(condition, truth) = self.aim {
                let parts = self.scene(state).split(&moments, condition, *truth)?;
                parts.into_iter().for_each(|part| self.meet(arrival(part, false)));
            }
            for way in self.controller.ways(state, None)?.iter() {
                self.take(arrival(moments.clone(), false), way)?;
            }
        }
        for due in physics.after(&zone, &lapses.until_call).outside(&self.met) {
            let readings = physics.readings(&self.scene(state), &due)?;
            (self.has_all_readings, self.work) =
                (self.has_all_readings && readings.are_all, self.work + readings.each.len());
            // Neighbouring readings mostly lead to the same state, and then go on as one zone.
            let mut groups: Vec<(Way, Vec<Zone>)> = Vec::new();
            for (arguments, part) in readings.each {
                for way in self.controller.ways(state, Some(arguments))?.iter() {
                    match groups.iter_mut().find(|(it, _)| (it.to, &it.reached) == (way.to, &way.reached)) {
                        Some((_, union)) => part.clone().add_to(union),
                        None => groups.push((
                            Way { moves: Vec::new(), to: way.to, reached: way.reached.clone() },
                            vec![part.clone()],
                        )),
                    }
                }
            }
            for (way, union) in groups {
                union.into_iter().try_for_each(|part| self.take(arrival(part, true), &way))?;
            }
        }
        Ok(())
    }

    fn take(&mut self, arrival: Arrival, way: &Way) -> Result<()> {
        let (physics, arrival) = (self.physics, Arrival { moves: way.moves.clone(), ..arrival });
        self.reached.extend(&way.reached);
        if matches!(self.aim, Aim::Targets(wanted) if way.reached.iter().any(|it| wanted.contains(it))) {
            self.meet(arrival.clone());
        }
        let before = &self.nodes[arrival.from];
        let (calls, has_begun) = (before.calls + usize::from(arrival.is_plants), before.zone.is_some());
        let Some(state) = way.to.filter(|&it| it != before.state || arrival.is_plants || !has_begun) else {
            return Ok(());
        };
        let zone = match (has_begun, arrival.is_plants) {
            (false, _) => physics.start(&self.scene(state))?,
            (true, true) => physics.after_call(&self.scene(state), &arrival.zone)?,
            (true, false) => arrival.zone.clone(),
        };
        if !has_begun {
            zone.keeping(|it| physics.parameters().contains(&it)).add_to(&mut self.allowed);
        }
        let covered = self.covered.entry(state).or_default();
        self.work += 1 + covered.len();
        if !zone.outside(self.met.iter().chain(covered.iter().rev())).is_empty() {
            zone.clone().add_to(covered);
            self.nodes.push(Node { state, zone: Some(zone.tidied()), arrival: Some(arrival), calls });
        }
        Ok(())
    }

    fn meet(&mut self, arrival: Arrival) {
        arrival.zone.keeping(|it| self.physics.parameters().contains(&it)).add_to(&mut self.met);
        self.hit.get_or_insert(arrival);
    }

    /// The moves of the plant's call from a point of an arrival's zone. They end in `to`, or else meet the aim.
    pub fn call_at(&mut self, from: usize, point: &Zone, to: Option<StateId>) -> Option<Vec<Move>> {
        let state = self.nodes[from].state;
        let (arguments, _) =
            self.physics.readings(&self.scene(state), point).ok()?.each.into_iter().exactly_one().ok()?;
        let is_wanted = |way: &&Way| match self.aim {
            Aim::Targets(wanted) if to.is_none() => way.reached.iter().any(|it| wanted.contains(it)),
            _ => way.to == to,
        };
        self.controller.ways(state, Some(arguments)).ok()?.iter().find(is_wanted).map(|it| it.moves.clone())
    }
}

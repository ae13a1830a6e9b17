//! The C between calls, and where each whole call leads.

use std::{collections::HashSet, rc::Rc};

use hashbrown::HashMap;
use indexmap::IndexMap;
use itertools::Itertools;

use super::reals::Result;
use crate::{
    engine::explore::{
        answer::advice_on,
        execute::Stop,
        menu::{Breadth, Menu, Picker, Tips},
        mover::{LEAK, Mover},
        program::Program,
    },
    evidence::Target,
    spec::{
        Actor, Call, FunctionId, Move, Role, Spec, c_name,
        interpret::{Halt, Machine, Phase},
    },
};

pub type StateId = usize;
type Arguments = Vec<i128>;

/// One way in which a call can go.
pub struct Way {
    pub moves: Vec<Move>,
    /// `None` if the run stops.
    pub to: Option<StateId>,
    /// What it reaches of the goals and the faults.
    pub reached: Vec<Target>,
}

pub struct Controller<'c, 'm> {
    pub mover: Mover<'c, 'm>,
    function: FunctionId,
    /// With every function, and with those that clients call.
    menus: Rc<[Menu; 2]>,
    /// Told apart only by what matters, each with one state of the whole spec that it stands for.
    states: IndexMap<Vec<u32>, Machine<'c>>,
    known: HashMap<(StateId, Option<Arguments>), Rc<[Way]>>,
    /// Some call waits for another, or was not followed to its end.
    pub has_stalled: bool,
}

impl<'c, 'm> Controller<'c, 'm> {
    pub fn new(spec: &'c Spec, program: &'c Program<'m>, function: FunctionId, tips: &Tips) -> Self {
        let all = spec.functions.keys().collect_vec();
        let others = all.iter().copied().filter(|&it| it != function && spec.functions[it].role != Role::Destructor);
        let menus = [&all, &others.collect_vec()].map(|it| Menu::new(program.model, it, Breadth::Wide, tips));
        let mut mover = Mover::new(program, 1, None);
        let states = IndexMap::from([(mover.start(), Machine::new(spec))]);
        Self { mover, function, menus: menus.into(), states, known: HashMap::new(), has_stalled: false }
    }

    pub fn machine(&self, state: StateId) -> &Machine<'c> {
        &self.states[state]
    }

    pub fn has_started(&self, state: StateId) -> bool {
        self.states[state].phase == Phase::Running
    }

    /// Of the plant's call if there are arguments, and else of any that a client can make.
    pub fn ways(&mut self, state: StateId, arguments: Option<Vec<i128>>) -> Result<Rc<[Way]>> {
        let key = (state, arguments);
        if let Some(ways) = self.known.get(&key) {
            return Ok(ways.clone());
        }
        let menus = self.menus.clone();
        let ways: Rc<[Way]> = match &key.1 {
            Some(arguments) => {
                self.admit(state, arguments)?;
                self.follow(state, &menus[0].only(self.function, vec![arguments.clone()]))?.into()
            }
            None => self.follow(state, &menus[1])?.into(),
        };
        Ok(self.known.entry(key).or_insert(ways).clone())
    }

    fn admit(&self, state: StateId, arguments: &[i128]) -> Result<()> {
        let (machine, call) = (&self.states[state], Call { function: self.function, arguments: arguments.to_vec() });
        let code = &machine.spec.functions[self.function];
        let mut cells = code.parameter_cells(&machine.spec.layout).into_iter().zip(arguments);
        let actor = code.priority.map_or(self.mover.actor(1), Actor::Interrupt);
        let flaw = match cells.all(|(cell, &value)| cell.ty().representation().wrap(value) == value) {
            true if machine.may_call(actor, &call) => return Ok(()),
            true => "an assumption rules out",
            false => "has a value that its parameter cannot hold",
        };
        Err(format!("it can make the call `{}({})`, which {flaw}", c_name(&code.name), arguments.iter().format(", ")))
    }

    fn follow(&mut self, from: StateId, menu: &Menu) -> Result<Vec<Way>> {
        let (first, _) = self.states.get_index(from).ok_or("a state is missing")?;
        let (mut pending, mut seen) = (vec![(first.clone(), Vec::new(), Vec::new())], HashSet::new());
        let (mut ways, length) = (Vec::new(), first.len());
        while let Some((state, moves, reached)) = pending.pop() {
            let (company, mut steps) = (self.mover.roll().company(&state), Vec::new());
            let wait =
                self.mover.expand([state[0], state[1]], company, menu, &mut Picker::in_turn(), |mover, outcome| {
                    let reached = mover
                        .log
                        .reached
                        .iter()
                        .map(|it| it.0)
                        .filter(|it| matches!(it, Target::Goal(_)) || it.question(mover.program.model).is_some());
                    steps.push((mover.script(), reached.collect_vec(), outcome));
                });
            self.has_stalled |= wait.is_some();
            for (script, newly, outcome) in steps {
                let (mut next, moves) = (state.clone(), [&moves[..], &script.moves(self.mover.actor(1), &[])].concat());
                let has_leaked = outcome.has_state()
                    && self.mover.apply(&mut next, (1, &outcome), (&mut Picker::in_turn(), &mut Vec::new()));
                let reached = reached
                    .iter()
                    .copied()
                    .chain(newly)
                    .chain(has_leaked.then_some(LEAK))
                    .sorted()
                    .dedup()
                    .collect_vec();
                if next.len() > length {
                    return Err("the C starts a thread, and a plant is closed only round calls that end".into());
                }
                match outcome.stop {
                    Some(Stop::Preempted | Stop::Discarded) => {}
                    Some(Stop::Unsupported) => return Err(self.played(from, &moves).err().unwrap_or(UNPLAYED.into())),
                    Some(stop) if !matches!(stop, Stop::Ended | Stop::Failed) => self.has_stalled = true,
                    _ if !seen.insert((next.clone(), reached.clone(), outcome.stop.is_some())) => {}
                    None if !self.mover.roll().outline(next[1]).is_idle => pending.push((next, moves, reached)),
                    None => ways.push(Way { to: Some(self.arrive(from, next, &moves)?), moves, reached }),
                    Some(_) => ways.push(Way { moves, to: None, reached }),
                }
            }
            if seen.len() > MAX_STATES_IN_CALL {
                self.has_stalled = true;
                break;
            }
        }
        Ok(ways)
    }

    fn arrive(&mut self, from: StateId, state: Vec<u32>, moves: &[Move]) -> Result<StateId> {
        match self.states.get_index_of(&state) {
            Some(known) => Ok(known),
            None => self.played(from, moves).map(|machine| self.states.insert_full(state, machine).0),
        }
    }

    fn played(&self, from: StateId, moves: &[Move]) -> Result<Machine<'c>> {
        let mut machine = self.states[from].clone();
        let is_played = moves.iter().all(|turn| machine.play(turn, &mut ()).is_ok());
        match &machine.halt {
            None if is_played => Ok(machine),
            Some(Halt::Unsupported(reason, source)) => Err(advice_on(&(reason.clone(), source.clone()))),
            _ => Err(UNPLAYED.into()),
        }
    }
}

const MAX_STATES_IN_CALL: usize = 20_000;
const UNPLAYED: &str = "a call could not be played again";

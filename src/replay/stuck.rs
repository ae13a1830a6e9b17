//! Shows that a thread will never get on, from the state in which a run ends.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;
use petgraph::{algo::kosaraju_scc, graph::DiGraph, visit::EdgeRef};

use super::{
    Player, Wrong,
    names::{Names, family},
    prospects::Prospects,
    slice::Focus,
};
use crate::{
    analysis::{
        region::Region,
        sharing::{Kind, Sharing, Site},
        waits,
    },
    evidence::TraceLine,
    spec::{
        Actor, BuiltIn, Expr, Function, LocalKind, Move, Operation, Spec, Type, c_name,
        interpret::{Event, Halt, Location, Machine, Observer, Phase, Record},
    },
};

/// The most states that are looked at to show that nothing gets a thread going again.
const MAX_STATES: usize = 20_000;
const MAX_LAP_STEPS: usize = 100_000;
const MAX_SOLO_MOVES: usize = 4_000;

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Blocked,
    /// It loops and changes nothing, which counts as blocked.
    Spins,
    Diverges,
}

pub(super) fn find(player: &Player, property: BuiltIn) -> Option<Wrong> {
    let machine = &player.machine;
    if machine.halt.is_some() || !matches!(property, BuiltIn::Deadlock | BuiltIn::Divergence) {
        return None;
    }
    let (cycle, is_program) = (in_cycle(machine), machine.spec.main().is_some());
    let has_newcomers = machine.spec.has_handlers()
        || !is_program
            && machine.phase == Phase::Running
            && (!machine.spec.serial || machine.busy().all(|it| matches!(it, Actor::Thread(_))));
    let fates = match (cycle.is_empty(), has_newcomers) {
        (false, _) => cycle.into_iter().map(|actor| (actor, Fate::Blocked)).collect(),
        (true, true) => whatever_others_do(player),
        (true, false) if is_program => among_these_threads(player).unwrap_or_else(|| whatever_others_do(player)),
        (true, false) => {
            Some(whatever_others_do(player)).filter(|it| !it.is_empty()).or_else(|| among_these_threads(player))?
        }
    };
    let is_wanted = |&(actor, fate): &(Actor, Fate)| match property {
        BuiltIn::Deadlock => fate != Fate::Diverges,
        _ => fate == Fate::Diverges && !is_program && !matches!(actor, Actor::Thread(_)),
    };
    describe(machine, &fates.into_iter().filter(is_wanted).collect_vec())
}

/// The threads that wait for each other in a ring.
pub(super) fn in_cycle(machine: &Machine) -> Vec<Actor> {
    machine.busy().filter(|&actor| waits::behind(actor, |it| machine.blockers(it)).contains(&actor)).collect()
}

/// The threads that no call by any client could help.
fn whatever_others_do(player: &Player) -> Vec<(Actor, Fate)> {
    let (machine, sharing) = (&player.machine, Sharing::new(player.machine.spec));
    let prospects = Prospects::new(machine, &sharing);
    let is_program = machine.spec.main().is_some();
    // Another thread may yet end the process, which frees them all.
    if is_program && prospects.is_none() && machine.busy().any(|it| matches!(it, Actor::Thread(_))) {
        return Vec::new();
    }
    if machine.busy().any(|actor| is_doomed(machine, actor)) {
        return Vec::new();
    }
    let is_left_alone = |lap: &Lap| lap.sites.iter().all(|&site| is_undisturbed(machine.spec, &sharing, site, lap));
    let is_sealed = |lap: &Lap| {
        let never_changes = prospects.as_ref().is_some_and(|it| lap.read.iter().all(|&cell| !it.may_change(cell)));
        !lap.has_tried && (never_changes || is_left_alone(lap))
    };
    let looping =
        machine.busy().filter_map(|actor| Some((actor, alone(player, actor, &sharing, is_sealed)?))).collect_vec();
    // A thread of the library's own may rightly idle until the destructor comes, which the prospects leave out.
    let may_idle = |actor| !is_program && matches!(actor, Actor::Thread(_));
    let must_wake = |actor: Actor| !may_idle(actor) && actor.priority().is_none();
    let sleeps = |actor| must_wake(actor) && prospects.as_ref().is_some_and(|it| it.sleeps_for_ever(actor));
    let never_lets_go = |holder: Actor| {
        let has_ended = matches!(holder, Actor::Thread(_)) && machine.top(holder).is_none();
        has_ended || sleeps(holder) || looping.iter().any(|(actor, lap)| *actor == holder && !lap.has_released)
    };
    let blocked = machine.busy().filter(|&actor| sleeps(actor) || machine.waits_for(actor).is_some_and(never_lets_go));
    // The prospects are those of a handler that never ends, so they say nothing of what it holds up.
    let blocked = blocked.filter(|&actor| !machine.is_preempted(actor));
    let is_awaited = |actor| machine.busy().any(|it| !may_idle(it) && machine.waits_for(it) == Some(actor));
    let spinning = looping.iter().filter(|(actor, lap)| !may_idle(*actor) || is_awaited(*actor) || is_left_alone(lap));
    spinning.map(|(actor, lap)| (*actor, lap.fate())).chain(blocked.map(|actor| (actor, Fate::Blocked))).collect()
}

/// Whether the thread, left to itself, meets a run-time error. That ends the run, so nobody waits for it for ever.
fn is_doomed(machine: &Machine, actor: Actor) -> bool {
    const MAX_MOVES: usize = 100;
    let (mut machine, mut lap) = (machine.clone(), Lap::default());
    for _ in 0..MAX_MOVES {
        if machine.threads[&actor].sleeps_for_good() || machine.play(&Move::onward(actor), &mut lap).is_err() {
            break;
        }
    }
    matches!(machine.halt, Some(Halt::Fault(..)))
}

/// What the thread does on each round, if it loops for ever by itself and no other could change that.
fn alone(player: &Player, actor: Actor, sharing: &Sharing, is_sealed: impl Fn(&Lap) -> bool) -> Option<Lap> {
    let mut machine = player.machine.clone();
    let is_trapped = machine.top(actor).is_some_and(|frame| sharing.flows[frame.function].traps.contains(frame.step));
    // A whole program's threads may well loop for ever, and wait there for what a handler does.
    let is_trapped = is_trapped && (machine.spec.main().is_none() || player.looping.contains(&actor));
    let (mut kept, mut lap) = (machine.clone(), Lap::default());
    for count in 1..=MAX_SOLO_MOVES {
        machine.play(&Move::onward(actor), &mut lap).ok()?;
        let is_back = machine.threads == kept.threads && machine.objects == kept.objects;
        let is_over = is_back || machine.halt.is_some() || count == MAX_SOLO_MOVES;
        match machine.halt {
            _ if lap.is_open_ended && !is_trapped => return None,
            Some(Halt::Fault(..) | Halt::Ended | Halt::Discarded) => return None,
            Some(Halt::Unsupported(..)) if !is_trapped && !player.looping.contains(&actor) => return None,
            _ if !is_over => {}
            _ if is_trapped || player.looping.contains(&actor) || (is_back && is_sealed(&lap)) => return Some(lap),
            _ => return None,
        }
        if count.is_power_of_two() {
            (kept, lap) = (machine.clone(), Lap::default());
        }
    }
    None
}

/// Whether no other thread can write what this step of the loop reads.
fn is_undisturbed(spec: &Spec, sharing: &Sharing, site: Site, lap: &Lap) -> bool {
    let step = &spec.functions[site.0].steps[site.1];
    let is_kept = |lock| lap.sites.iter().all(|&site| sharing.held_at(site).surely.contains(lock));
    let regions =
        step.expressions().flat_map(Expr::reads).flat_map(|place| Region::all_of(&sharing.points_to, site.0, place));
    regions.into_iter().all(|region| {
        let mut writes = sharing.touching(&region).map(|(access, _)| access).filter(|access| access.kind != Kind::Read);
        writes.all(|write| {
            write.kind == Kind::Probe || !write.runner.may_meet(sharing.runner(site)) || write.locks.iter().any(is_kept)
        })
    })
}

/// Tries every schedule of the threads that exist. `None` if the run can end, or there are too many, or some thread
/// has yet to come to where it stays.
fn among_these_threads(player: &Player) -> Option<Vec<(Actor, Fate)>> {
    let key = |player: &Player| (player.machine.objects.clone(), player.machine.threads.clone());
    // Each edge has who moves, and whether that is progress.
    let mut graph = DiGraph::<(), (Actor, bool)>::new();
    let first = graph.add_node(());
    let (mut seen, mut pending) = (HashMap::from([(key(player), first)]), vec![(first, player.clone())]);
    while let Some((from, state)) = pending.pop() {
        let machine = &state.machine;
        let is_awake = |actor: &Actor| !machine.threads[actor].sleeps_for_good() && !state.looping.contains(actor);
        for actor in machine.busy().filter(is_awake).filter(|&actor| !machine.is_blocked(actor)) {
            // The move's first choice is of a flag, or of the sleeper that a signal wakes.
            for choice in 0..machine.threads.values().filter(|it| it.asleep_on.is_some()).count().max(2) {
                let (mut next, mut lap) = (state.clone(), Lap::default());
                next.advance(&Move::new(actor, None, vec![choice as i128]), &mut lap)?;
                let has_ended = next.machine.top(actor).is_none();
                let lets_others_call = matches!(actor, Actor::Client(_)) && has_ended;
                if next.machine.halt.is_some() || lap.bits_chosen > 1 || lets_others_call || seen.len() > MAX_STATES {
                    return None;
                }
                let to = *seen.entry(key(&next)).or_insert_with(|| {
                    pending.push((graph.add_node(()), next));
                    pending[pending.len() - 1].0
                });
                graph.add_edge(from, to, (actor, lap.progressed));
            }
        }
    }
    let components = kosaraju_scc(&graph).into_iter().enumerate();
    let component: HashMap<_, _> =
        components.flat_map(|(id, nodes)| nodes.into_iter().map(move |it| (it, id))).collect();
    let in_cycles = graph.edge_references().filter(|edge| component[&edge.source()] == component[&edge.target()]);
    let repeated: BTreeSet<_> = in_cycles.map(|edge| *edge.weight()).collect();
    let sharing = Sharing::new(player.machine.spec);
    let fate = |actor| match actor {
        _ if player.looping.contains(&actor) => {
            Some(alone(player, actor, &sharing, |_| true).map_or(Fate::Diverges, |lap| lap.fate()))
        }
        _ if repeated.contains(&(actor, true)) => Some(Fate::Diverges),
        _ if repeated.contains(&(actor, false)) => Some(Fate::Spins),
        _ => graph.edge_weights().all(|(mover, _)| *mover != actor).then_some(Fate::Blocked),
    };
    player.machine.busy().map(|actor| Some((actor, fate(actor)?))).collect()
}

/// What a thread did since it was last looked at.
#[derive(Default)]
struct Lap {
    sites: BTreeSet<Site>,
    /// It changed a variable of the C.
    progressed: bool,
    /// A signal counts as one, since it may pick a sleeper.
    bits_chosen: u64,
    has_released: bool,
    has_tried: bool,
    read: BTreeSet<Location>,
    /// It returned, slept or chose, so going round once says nothing of the next time.
    is_open_ended: bool,
    steps: usize,
}

impl Lap {
    fn fate(&self) -> Fate {
        if self.progressed { Fate::Diverges } else { Fate::Spins }
    }
}

impl<'a> Observer<'a> for Lap {
    fn gives_up(&self) -> bool {
        self.steps > MAX_LAP_STEPS
    }

    fn stepped(&mut self, _: &Machine<'a>, record: &Record, after: &Machine<'a>) {
        self.steps += 1;
        self.sites.insert((record.function, record.step));
        let Function { locals, steps, .. } = &after.spec.functions[record.function];
        self.has_tried |= matches!(steps[record.step].operation, Some(Operation::TryAcquire { .. }));
        for (event, _) in &record.events {
            self.read.extend(if let Event::Read { location, .. } = event { Some(*location) } else { None });
            self.has_released |= matches!(event, Event::Released(_));
            self.bits_chosen += match (event, steps[record.step].operation.as_ref().and_then(Operation::target)) {
                (Event::Chose(_), Some(into)) if *into.ty() != Type::Bool => 64,
                (Event::Chose(_) | Event::Signalled(_), _) => 1,
                _ => 0,
            };
            self.is_open_ended |= matches!(event, Event::Chose(_) | Event::Slept(_) | Event::Returned(_));
            self.progressed |= match *event {
                Event::Wrote { location: Location::Local { local, .. }, .. }
                    if locals.get(local).is_none_or(|it| it.kind == LocalKind::Temporary) =>
                {
                    false
                }
                Event::Wrote { old, new, .. } => old.zip(new).is_some_and(|(old, new)| old != new),
                _ => false,
            };
        }
    }
}

fn describe(machine: &Machine, fates: &[(Actor, Fate)]) -> Option<Wrong> {
    let names = Names::new(machine.spec);
    let mut plights = Vec::new();
    for &(actor, fate) in fates {
        let (frame, step) = (machine.top(actor)?, machine.next_step(actor)?);
        let mutex =
            step.operation.as_ref().and_then(Operation::mutex).and_then(|mutex| machine.view(actor).locate(mutex));
        let awaited = machine.threads[&actor]
            .asleep_on
            .or(mutex)
            .filter(|_| fate == Fate::Blocked)
            .map(|it| names.shared(machine, it));
        let holder = machine.waits_for(actor).map(|other| other.name(machine.spec));
        let text = match (fate, &awaited, holder) {
            (Fate::Diverges, ..) => "loops for ever".into(),
            (Fate::Spins, ..) => "spins for ever".into(),
            (_, Some(mutex), Some(holder)) if machine.threads[&actor].asleep_on.is_none() => {
                format!("waits for `{mutex}`, which {holder} holds")
            }
            (_, Some(cond), _) => format!("waits on `{cond}` for ever"),
            (_, None, Some(holder)) => format!("waits for {holder} to end"),
            (_, None, None) => "waits for ever".into(),
        };
        plights.push((frame.function, awaited, TraceLine::new(actor, &step.source, text)));
    }
    let said = |(function, _, line): &(_, _, TraceLine)| {
        format!(
            "{} in `{}` {}",
            line.actor.name(machine.spec),
            c_name(&machine.spec.functions[*function].name),
            line.text
        )
    };
    let (function, _, first) = plights
        .iter()
        .min_by_key(|(function, awaited, _)| (awaited.is_none(), &machine.spec.functions[*function].name))?;
    Some(Wrong {
        focus: Focus { is_standstill: true, ..Focus::default() },
        message: plights.iter().map(said).join("; "),
        source: first.source.clone(),
        function: *function,
        object: plights.iter().filter_map(|(_, awaited, _)| awaited.as_deref().map(family)).sorted().dedup().join(", "),
        epilogue: plights
            .iter()
            .map(|(_, _, line)| TraceLine { text: line.text.replace('`', ""), ..line.clone() })
            .collect(),
    })
}

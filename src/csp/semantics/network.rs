//! Processes side by side: who joins in an event, who takes an offer, and when all terminate.

use std::{
    cmp::Ordering,
    fmt,
    hash::{Hash, Hasher},
    sync::{Arc, OnceLock},
};

use hashbrown::HashMap;
use itertools::Itertools;

use super::{
    Content, Env, Halt,
    alphabet::{Directory, Purpose},
    run::{Flow, Run, Signal},
    steps::{Place, Then, Want},
    term::{Closure, ENDLESS, FEW, Network, SEVERAL, Term},
};
use crate::csp::{
    syntax::{Composition, Kind},
    value::Label,
};

/// What never changes in a network. It is known by the text that it came from.
pub struct Wiring {
    origin: Closure,
    pub is_interleaving: bool,
    parts: Vec<Closure>,
    /// For each event that is in more than one alphabet, those parts.
    parties: HashMap<Label, Vec<u32>>,
    /// Who could ever take part in what, so that the others need not be asked.
    directory: OnceLock<Directory>,
}

type Moved<'m, 'a> = &'m dyn Fn(&mut Run<'a>, Signal, &Network) -> Flow;
type Members = [(Term, u32)];
/// Gets the other members, and what the one that moved becomes.
type MovedOut<'m, 'a> = &'m dyn Fn(&mut Run<'a>, Signal, &Members, Option<Term>) -> Flow;

impl<'a> Run<'a> {
    pub(super) fn network(&mut self, origin: Closure, depth: usize) -> Result<Network, Halt> {
        if let Some(network) = self.memo.networks.get(&origin) {
            return Ok(network.clone());
        }
        let node = self.model.node(origin.process);
        let Kind::Compose(composition, indexes, operands) = &node.kind else { return Err(Halt::Unbound) };
        let parts = self.operands(indexes, operands, &Env::new(&node.free, &origin.values), node.at)?;
        let (terms, is_interleaving) = (self.resume_all(&parts, depth)?, *composition == Composition::Interleave);
        let parties = if is_interleaving {
            HashMap::new()
        } else {
            self.directory(&parts, Purpose::Alphabet)?.shared(self.model)?
        };
        let wiring = Wiring { origin: origin.clone(), is_interleaving, parts, parties, directory: OnceLock::new() };
        let network = Network { wiring: Arc::new(wiring), parts: Some(Arc::new(terms)) };
        self.memo.networks.insert(origin, network.clone());
        Ok(network)
    }

    /// The parts that might have a wanted event or input.
    fn candidates(&mut self, wiring: &Wiring, wanted: &Label) -> Result<Vec<u32>, Halt> {
        let directory = match wiring.directory.get() {
            Some(directory) => directory,
            None => {
                let directory = self.directory(&wiring.parts, Purpose::Repertoire)?;
                wiring.directory.get_or_init(|| directory)
            }
        };
        Ok(directory.doers(wanted))
    }

    pub(super) fn network_steps(&mut self, network: &Network, place: Place, want: Want, then: Then<'_, 'a>) -> Flow {
        let (wiring, count) = (&*network.wiring, network.wiring.parts.len());
        self.trail.at = self.model.node(wiring.origin.process).at;
        let done: Moved =
            &|run, signal, network| then(run, signal, network.parts.as_ref().map(|_| Term::Network(network.clone())));
        let lead = |run: &mut Self, part: usize| {
            run.move_part(network, part, place, want, &|run, signal, moved| run.go_on(moved, part, place, signal, done))
        };
        let all_terminate = |run: &mut Self| {
            let ended: Moved = &|run, _, _| then(run, Signal::Terminate, None);
            run.join(network, 0..count as u32, place, Want::Terminate, Signal::Terminate, ended)
        };
        let candidates = match want {
            Want::Any => {
                return self
                    .fork(count + 1, |run, part| if part < count { lead(run, part) } else { all_terminate(run) });
            }
            Want::Terminate => return all_terminate(self),
            Want::Event(label) => self.candidates(wiring, label)?,
            Want::Input(offer) => self.candidates(wiring, &offer.any_input())?,
        };
        self.fork(candidates.len(), |run, chosen| lead(run, candidates[chosen] as usize))
    }

    /// After one part's step. The first party to an event stands for all of them.
    fn go_on(&mut self, network: &Network, part: usize, place: Place, signal: Signal, done: Moved<'_, 'a>) -> Flow {
        match &signal {
            Signal::Terminate => Ok(()),
            Signal::Event(label) => match network.wiring.parties.get(label).filter(|it| it.contains(&(part as u32))) {
                None => done(self, signal, network),
                Some(parties) if parties[0] as usize != part => Ok(()),
                Some(parties) => {
                    self.join(network, parties[1..].iter().copied(), place, Want::Event(label), signal.clone(), done)
                }
            },
            Signal::Offer(offer) => {
                let mut takers = self.candidates(&network.wiring, &offer.any_input())?;
                takers.retain(|&taker| taker as usize != part);
                self.fork(takers.len() + 1, |run, chosen| match takers.get(chosen) {
                    None => done(run, signal.clone(), network),
                    Some(&taker) => run.join(
                        network,
                        [taker].into_iter(),
                        place,
                        Want::Input(offer),
                        Signal::Alone(offer.clone()),
                        done,
                    ),
                })
            }
            _ => done(self, signal, network),
        }
    }

    /// Each of these parts takes a wanted step.
    fn join(
        &mut self,
        network: &Network,
        mut parts: impl Iterator<Item = u32> + Clone,
        place: Place,
        want: Want,
        signal: Signal,
        done: Moved<'_, 'a>,
    ) -> Flow {
        let Some(part) = parts.next() else { return done(self, signal, network) };
        let calls = self.trail.calls;
        self.move_part(network, part as usize, place, want, &|run, _, moved| {
            run.trail.calls = calls;
            run.join(moved, parts.clone(), place, want, signal.clone(), done)
        })
    }

    fn move_part(&mut self, network: &Network, part: usize, place: Place, want: Want, moved: Moved<'_, 'a>) -> Flow {
        let Some(parts) = &network.parts else {
            let home = self.eval.state.part(place.home, part);
            return self.steps(self.term_in(home)?, Place { home, ..place }, want, &|run, signal, next| {
                next.into_iter().for_each(|next| run.eval.journal.write(home, Content::Term(next)));
                moved(run, signal, network)
            });
        };
        self.steps(&parts[part], place, want, &|run, signal, next| {
            let mut parts = parts.clone();
            next.into_iter().for_each(|next| Arc::make_mut(&mut parts)[part] = next);
            moved(run, signal, &Network { wiring: network.wiring.clone(), parts: Some(parts) })
        })
    }

    pub(super) fn bag_steps(&mut self, members: &Members, place: Place, want: Want, then: Then<'_, 'a>) -> Flow {
        let done = |run: &mut Self, signal, rest: &Members, moved: &[&Option<Term>]| {
            let moved = moved.iter().copied().flatten().map(|term| (term.clone(), 1));
            then(run, signal, Some(Term::bag(rest.iter().cloned().chain(moved).collect(), run.blurs)))
        };
        self.fork(2, |run, branch| match (branch, want) {
            (0, Want::Terminate) | (1, Want::Event(_) | Want::Input(_)) => Ok(()),
            (1, _) => run.all_terminate(members, place, then),
            _ => run.move_member(members, place, want, &|run, signal, rest, next| match &signal {
                Signal::Terminate => Ok(()),
                Signal::Offer(offer) => run.fork(2, |run, branch| match branch {
                    0 => done(run, signal.clone(), rest, &[&next]),
                    _ => run.move_member(rest, place, Want::Input(offer), &|run, _, rest, taker| {
                        done(run, Signal::Alone(offer.clone()), rest, &[&next, &taker])
                    }),
                }),
                _ => done(run, signal, rest, &[&next]),
            }),
        })
    }

    fn move_member(&mut self, members: &Members, place: Place, want: Want, moved: MovedOut<'_, 'a>) -> Flow {
        let present = members.iter().positions(|(_, count)| *count > 0).collect_vec();
        self.fork(present.len(), |run, chosen| {
            let (member, count) = &members[present[chosen]];
            run.steps(member, place, want, &|run, signal, next| {
                let left = match *count {
                    ENDLESS => &[ENDLESS][..],
                    SEVERAL => &[SEVERAL, FEW],
                    count => &[count - 1],
                };
                run.fork(left.len(), |run, branch| {
                    let mut rest = members.to_vec();
                    rest[present[chosen]].1 = left[branch];
                    moved(run, signal.clone(), &rest, next.clone())
                })
            })
        })
    }

    fn all_terminate(&mut self, members: &Members, place: Place, then: Then<'_, 'a>) -> Flow {
        let [(first, _), rest @ ..] = members else { return then(self, Signal::Terminate, None) };
        self.steps(first, place, Want::Terminate, &|run, _, _| run.all_terminate(rest, place, then))
    }
}

impl PartialEq for Wiring {
    fn eq(&self, other: &Self) -> bool {
        self.origin == other.origin
    }
}

impl Eq for Wiring {}

impl Hash for Wiring {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.origin.hash(state);
    }
}

impl PartialOrd for Wiring {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Wiring {
    fn cmp(&self, other: &Self) -> Ordering {
        self.origin.cmp(&other.origin)
    }
}

impl fmt::Debug for Wiring {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.origin.fmt(f)
    }
}

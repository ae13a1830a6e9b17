//! Alarms for the rules about locks. Where the locksets settle that a step is right, it is left as it is.

use itertools::Itertools;

use super::{Noted, Watcher, changes::is_in_lock, detour::Detour, identifier};
use crate::{
    analysis::{
        named::is_part_of,
        region::{Region, may_alias},
        sharing::Site,
        threads::Runner,
    },
    c::marks,
    extract::{
        harness::{Moment, pointer_of, same_part},
        rules::{Binding, Refusal, formula::Lowering},
    },
    model,
    requirements::Term,
    spec::{Expr, ExprKind, FunctionId, Happening, Operation, Place, Role, Step, StepId, Type, c_name, fold},
};

impl<'a> Watcher<'a> {
    pub(super) fn breaks_lock_rule(
        &mut self,
        happening: Happening,
        thing: &Term,
        mutex: &Term,
        lowering: &Lowering,
    ) -> Binding<Noted> {
        let lock = self.mutex(mutex, lowering)?;
        let (named, verb) = match happening {
            Happening::AcquiresUnder => (Some(self.mutex(thing, lowering)?), "acquired_under"),
            Happening::CallsUnder => (self.symbols.require_function(thing).map(|()| None)?, "called_under"),
            Happening::WritesWithout => (Some(self.state(thing, lowering)?), "written_without"),
            _ => (Some(self.state(thing, lowering)?), "accessed_without"),
        };
        let mut alarms = Vec::new();
        for (id, code) in self.symbols.spec.functions.iter().filter(|(id, _)| !self.is_exempt(*id)) {
            let sharing = &self.whole().sharing;
            let reached = sharing.flows[id].order.iter().filter(|it| code.steps.is_valid(**it));
            let steps = reached.copied().chain([StepId::ENTRY]).unique();
            for step in steps.filter(|&it| code.role != Role::Main || sharing.runner((id, it)) != Runner::First) {
                let (site, found) = ((id, step), &code.steps[step]);
                let open = || found.cases.iter().enumerate().filter(|(_, case)| !case.exit.stops_run());
                match (happening, &named) {
                    (Happening::AcquiresUnder, Some(named)) => {
                        let Some((operation, taken)) = found.operation.as_ref().and_then(|it| Some((it, it.mutex()?)))
                        else {
                            continue;
                        };
                        let Some((is_it, lock)) = self.meets(id, taken, named, &lock) else { continue };
                        let got = operation.target().map_or(Expr::bool(true), Place::read);
                        let condition = fold::all([got, is_it, self.holds(site, &lock, false)?]);
                        alarms.extend(open().map(|(case, _)| (site, Some(case), condition.clone())));
                    }
                    (_, Some(named)) => {
                        for (place, writes) in
                            accesses(found).filter(|it| it.1 || happening == Happening::AccessesWithout)
                        {
                            let Some((is_it, lock)) = self.meets(id, place, named, &lock) else { continue };
                            alarms.push((site, None, fold::and(is_it, fold::not(self.holds(site, &lock, writes)?))));
                        }
                    }
                    _ => {
                        for (case, _) in open().filter(|(_, case)| marks::call(code, case, &thing.text).is_some()) {
                            alarms.push((site, Some(case), self.holds(site, &lock, false)?));
                        }
                    }
                }
            }
        }
        alarms.retain(|(.., condition)| !condition.is_false());
        self.check_exemptions(alarms.iter().map(|(site, ..)| site.0).dedup())?;
        let source =
            self.symbols.spec.functions.values().next().map_or(lowering.source().clone(), |it| it.source.clone());
        let flag = self.global(&format!("{}_{verb}_{}", identifier(thing), identifier(mutex)), Type::Bool, &source);
        let detour = |(site, after, condition)| Detour {
            site,
            after,
            condition,
            stores: vec![(flag.clone(), Expr::bool(true))],
        };
        self.detours.extend(alarms.into_iter().unique().map(detour));
        Ok(flag.read().into())
    }

    fn mutex(&self, term: &Term, lowering: &Lowering) -> Binding<Place> {
        match lowering.operand(&Term { text: format!("held({})", term.text), ..term.clone() })?.kind() {
            ExprKind::Held(mutex) => self.in_steps(mutex),
            _ => Err(Refusal::Unread(format!("`{}` is not a mutex", term.text))),
        }
    }

    fn state(&self, term: &Term, lowering: &Lowering) -> Binding<Place> {
        self.in_steps(&lowering.place(term)?)
    }

    /// Steps can work out only a place that depends on no state, but for the clients' pointer to their object.
    fn in_steps(&self, place: &Place) -> Binding<Place> {
        let address = self.harness.observed(self.symbols.spec, None, &place.address(), Moment::After);
        let ExprKind::Address(place) = address.map_err(Refusal::Unsupported)?.kind().clone() else {
            return Err(Refusal::Unsupported("this place has no address".into()));
        };
        let is_clients =
            |it: &Place| it.global().is_some_and(|it| self.symbols.spec.globals[it].of_clients) && it.path.is_empty();
        match place.operands().flat_map(Expr::reads).all(is_clients) {
            true => Ok(model::Formula::place(&place)),
            false => Err(Refusal::Unsupported(
                "a rule about locks can name only variables, and fields of the shared object".into(),
            )),
        }
    }

    /// The initialiser and the destructor are, and so are the copies of a constructor that make further objects.
    fn is_exempt(&self, function: FunctionId) -> bool {
        let mut ends =
            self.symbols.spec.functions.values().filter(|it| matches!(it.role, Role::Initialiser | Role::Destructor));
        ends.any(|it| c_name(&it.name) == c_name(&self.code(function).name))
    }

    fn check_exemptions(&self, mut alarmed: impl Iterator<Item = FunctionId>) -> Binding<()> {
        let exempt = self.symbols.spec.functions.keys().filter(|&id| self.is_exempt(id));
        let shared = exempt.flat_map(|id| self.callees(id)).collect_vec();
        alarmed
            .find(|id| shared.contains(id))
            .map_or(Ok(()), |id| Err(self.unseen(id, "also serves the initialiser or the destructor")))
    }

    /// When a step's place is part of the named one, if it may be, and the lock that then goes with it. Each struct of the
    /// shared object's type has a lock of its own.
    fn meets(&self, function: FunctionId, place: &Place, named: &Place, lock: &Place) -> Option<(Expr, Place)> {
        let (layout, points_to) = (&self.symbols.spec.layout, &self.whole().sharing.points_to);
        let regions = Region::all_of(points_to, FunctionId::NONE, named);
        Region::all_of(points_to, function, place).iter().find(|a| regions.iter().any(|b| a.overlaps(b)))?;
        let object = self.harness.shared_object().filter(|it| it.root == named.root && it.root_ty == place.root_ty);
        let own = |part: &Place| match (&object, pointer_of(place)) {
            (Some(object), Some(pointer)) if object.root == part.root => same_part(Place::deref(pointer.clone()), part),
            _ => part.clone(),
        };
        Some((is_part_of(layout, place, &own(named)), own(lock)))
    }

    /// Whether the thread holds the mutex as the step starts. A read lock does not count for a write.
    fn holds(&self, site: Site, mutex: &Place, writes: bool) -> Binding<Expr> {
        let (sharing, code) = (&self.whole().sharing, self.code(site.0));
        let (held, identity) = (sharing.held_at(site), sharing.identify(site.0, mutex));
        let is_it = |it: &Place| it == mutex || (identity.is_some() && sharing.identify(site.0, it) == identity);
        let regions = Region::all_of(&sharing.points_to, site.0, mutex);
        let may_be_it = |it: &Place| {
            Region::all_of(&sharing.points_to, site.0, it).iter().any(|a| regions.iter().any(|b| a.overlaps(b)))
        };
        let operations = self.symbols.spec.steps().filter_map(|step| step.operation.as_ref());
        let may_be_shared =
            || operations.filter(|it| it.is_shared()).filter_map(Operation::mutex).any(|it| may_alias(it, mutex));
        let refuse = |why: &str| Err(Refusal::Unsupported(format!("{}: {why}", code.steps[site.1].source)));
        if held.surely.iter().any(is_it) {
            Ok(Expr::bool(true))
        } else if held.shared.iter().any(is_it) {
            Ok(Expr::bool(!writes))
        } else if !held.others && !held.perhaps.iter().any(may_be_it) {
            Ok(Expr::bool(false))
        } else if writes && may_be_shared() {
            refuse("whether the lock is held here for reading or for writing is not watched")
        } else if code.role == Role::Internal && mutex.operands().flat_map(Expr::reads).any(Place::is_shared) {
            refuse("whether one of the library's own threads holds the shared object's lock here is not watched")
        } else {
            Ok(Expr::new(ExprKind::Held(mutex.clone()), Type::Bool))
        }
    }
}

/// Each with whether it is a write.
fn accesses(step: &Step) -> impl Iterator<Item = (&Place, bool)> {
    let reads = step.expressions().flat_map(Expr::reads).map(|place| (place, false));
    let updates = step.cases.iter().flat_map(|case| &case.updates).filter(|it| !it.only_settles()).map(|it| &it.place);
    let writes = updates.chain(step.operation.iter().filter_map(Operation::target)).map(|place| (place, true));
    reads.chain(writes).filter(|(place, _)| place.is_shared() && !is_in_lock(place)).unique()
}

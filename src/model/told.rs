//! Ghost code that tells of the items that calls hand over, and of the choices that fairness limits.

use super::{
    Action, Formula, Told,
    ghosts::{Builder, when},
};
use crate::spec::{Choice, Delivery, Exit, Expr, Handover, Operation, Place, Rule};

pub fn lower<'r>(builder: &mut Builder, rules: impl Iterator<Item = &'r Rule>) {
    at_choices(builder, |choice, into| {
        choice.is_spurious_failure().then(|| Action::Tell(Told::WeakFailure, into.read()))
    });
    for rule in rules {
        let Rule::Delivery(Delivery { inlets, outlets, callback, .. }) = rule else { continue };
        inlets.iter().for_each(|it| at_returns(builder, it, Told::Accepted));
        outlets.iter().for_each(|it| at_returns(builder, it, Told::Delivered));
        at_choices(builder, |choice, _| {
            let is_called = matches!(choice, Choice::Outside(name) if Some(name) == callback.as_ref());
            is_called.then(|| Action::Tell(Told::Delivered, Expr::bool(false)))
        });
    }
}

fn at_returns(builder: &mut Builder, handover: &Handover, told: Told) {
    let tell = when(Formula::new(&handover.when).holds(), [Action::Tell(told, Formula::new(&handover.item).value)]);
    for (id, _) in builder.spec.cases_of(handover.function).filter(|(_, case)| case.exit == Exit::Return) {
        builder.model.monitors.entry(id).or_default().after.extend(tell.clone());
    }
}

fn at_choices(builder: &mut Builder, action: impl Fn(&Choice, &Place) -> Option<Action>) {
    let spec = builder.spec;
    for (id, case) in spec.functions.keys().flat_map(|id| spec.cases_of(id)) {
        if let Some(Operation::Choose { into, choice }) = &spec.functions[id.function].steps[id.step].operation
            && let Some(action) = action(choice, into).filter(|_| !case.exit.stops_run())
        {
            builder.model.monitors.entry(id).or_default().before.push(action);
        }
    }
}

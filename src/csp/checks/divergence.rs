//! `divergencefree`: no run goes on for ever in silent steps.

use super::{
    Answer, Fairness, Verdict,
    exploration::{Job, Observer, PASSED_ON, Plan},
    lasso::{Lassos, Repetition},
};
use crate::{
    csp::{machine::TAU, syntax::Process},
    search::{Keep, Layout, PASSING, Successors},
};

struct SilentSteps;

pub fn check(job: &Job, process: Process) -> Answer {
    let plan = Plan { process, conditions: Vec::new(), tells_labels: false, keep: Keep::Some };
    job.explore(
        plan,
        |_| Ok(SilentSteps),
        |exploration| {
            let mut lassos = Lassos::new(Fairness::None);
            while exploration.next_level()?.is_some() {
                if let Some(lasso) = lassos.look(&exploration.search, |_| 0)? {
                    let (story, Repetition(repetition)) = lasso.tell(exploration)?;
                    return Ok(story.answer(Verdict::Fails, format!("this run diverges: {repetition}")));
                }
            }
            Ok(Answer::new(Verdict::Holds, None))
        },
    )
}

impl Observer for SilentSteps {
    type Notes = ();

    fn observe(&self, (): &mut (), _: &Layout, _: &[u64], successors: &mut Successors) {
        successors.flags.iter_mut().for_each(|flags| *flags &= PASSED_ON);
        successors.arrows.iter_mut().for_each(|arrow| arrow.label |= if arrow.label == TAU { 0 } else { PASSING });
    }
}

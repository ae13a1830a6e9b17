//! `deterministic`: no state has two steps with one label to different states.

use itertools::Itertools;

use super::{
    Answer, Verdict,
    exploration::{FOUND, Interruption, Job, Observer, PASSED_ON, Plan},
    story::Story,
};
use crate::{
    csp::{semantics::Step, syntax::Process},
    search::{Arrow, Keep, Layout, Successors},
};

struct Forks;

pub fn check(job: &Job, process: Process) -> Answer {
    let plan = Plan { process, conditions: Vec::new(), tells_labels: true, keep: Keep::None };
    job.explore(
        plan,
        |_| Ok(Forks),
        |exploration| {
            while let Some(flagged) = exploration.next_level()? {
                if let Some(state) = exploration.least(&flagged, FOUND) {
                    return show_fork(exploration.story_to(state)?);
                }
            }
            Ok(Answer::new(Verdict::Holds, None))
        },
    )
}

fn show_fork(mut story: Story) -> Result<Answer, Interruption> {
    let steps = story.moves().steps;
    let is_fork = |[a, b]: &[&Step; 2]| {
        (a.signal.is_tau(), a.signal.visible()) == (b.signal.is_tau(), b.signal.visible())
            && a.applied_to(&story.state) != b.applied_to(&story.state)
    };
    let fork = steps.iter().array_combinations().find(is_fork).ok_or(Interruption::Unconfirmed)?;
    let event = if fork[0].signal.is_tau() { "tau".into() } else { story.event(&fork[0].signal) };
    let [a, b] =
        fork.map(|step| story.tell(step)).map(|it| format!("`{it}` of {} on line {}", it.process, it.source.line));
    Ok(story.answer(
        Verdict::Fails,
        format!("after this run, `{event}` can lead to two different states: by {a}, or by {b}"),
    ))
}

impl Observer for Forks {
    type Notes = Vec<(Arrow, usize)>;

    fn observe(&self, sorted: &mut Self::Notes, layout: &Layout, _: &[u64], successors: &mut Successors) {
        let Successors { rows, arrows, flags } = successors;
        flags.iter_mut().for_each(|flags| *flags &= PASSED_ON);
        sorted.splice(.., arrows.iter().copied().zip((0..).step_by(layout.words())));
        sorted.sort_unstable_by_key(|(arrow, _)| u64::from(arrow.source) << 32 | u64::from(arrow.label));
        for [(arrow, a), (other, b)] in sorted.array_windows() {
            if arrow == other && rows[*a..][..layout.words()] != rows[*b..][..layout.words()] {
                flags[arrow.source as usize] |= FOUND;
            }
        }
    }
}

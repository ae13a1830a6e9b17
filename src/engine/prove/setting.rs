//! The model that one attempt at a proof executes, with the ghost state that it adds.

use std::{borrow::Cow, cell::OnceCell, collections::BTreeSet, rc::Rc};

use super::{
    heap::{self, Namer},
    induction::Plan,
    joins::Endings,
    peers::{self, Peers},
    refine::relevance::Relevance,
    rescue,
    sleepers::{self, Wait},
};
use crate::{
    analysis::{
        numeric,
        sharing::{Sharing, Site},
        slice::Slice,
    },
    engine::Task,
    model::Model,
    spec::{BuiltIn, Global, Place, Question, Source, Spec, Type},
};

/// What is worked out of the plain model, once for all attempts.
#[derive(Default)]
pub struct Survey {
    slice: OnceCell<Slice>,
    numeric: OnceCell<Rc<numeric::Guesses>>,
}

pub struct Setting<'t> {
    /// With only the rules' ghosts.
    pub plain: &'t Model,
    pub model: Cow<'t, Model>,
    /// If the sleepers of every wait are counted.
    pub waits: Option<Vec<Wait>>,
    pub relevance: Rc<Relevance>,
    /// Nothing is guessed of the shared state outside it.
    pub slice: Option<&'t Slice>,
    /// Each wait for a condition is shown to end.
    pub minds_awaits: bool,
    pub endings: Endings,
    pub peers: Option<Rc<Peers>>,
    /// See [`crate::evidence::Lessons::summarised`].
    pub summarised: &'t BTreeSet<Site>,
    survey: &'t Survey,
}

impl<'t> Setting<'t> {
    pub fn new(task: &Task<'t>, sharing: &Sharing, survey: &'t Survey, plan: &Plan) -> Result<Self, String> {
        let (plain, mut model) = (task.model, Cow::Borrowed(task.model));
        // Each call is executed by itself, so nothing but the globals and the residents may outlast one.
        if plain.spec.main().is_none() && !plain.spec.handed_back_locks().is_empty() {
            return Err("induction does not follow a mutex that clients hold between calls".into());
        }
        // Every ghost is declared before any resident is named, since their addresses follow the globals'.
        let ghosts = (plan.watched > 0).then(|| peers::declare(model.to_mut(), sharing, plan.watched)).transpose()?;
        let relevance = Rc::new(if plan.is_probing { Relevance::new(task) } else { Relevance::default() });
        let slice =
            (!task.limits.is_unreduced).then(|| survey.slice.get_or_init(|| plain.slice(sharing, &[], &|_| false)));
        let has_threads = !sharing.threads.started.is_empty();
        let endings = if has_threads { Endings::declare(model.to_mut(), sharing) } else { Endings::default() };
        let is_asked = |property| task.questions.contains(&Question::BuiltIn(property));
        let minds_awaits = is_asked(BuiltIn::Deadlock)
            && plain.spec.has_awaits()
            && rescue::awaits_hold_up_nobody(&plain.spec, sharing);
        let minds_waits = (is_asked(BuiltIn::Deadlock) || is_asked(BuiltIn::LostWakeup)) && plain.spec.has_waits();
        let waits = minds_waits.then(|| sleepers::count(&model, sharing)).flatten().map(|(counted, waits)| {
            model = Cow::Owned(counted);
            waits
        });
        let peers = ghosts.map(|ghosts| {
            let memory = heap::with_residents(&model.spec, sharing)?;
            Ok::<_, String>(Rc::new(Peers::new(ghosts, &Namer { memory: &memory, sharing }, is_asked)))
        });
        let (peers, summarised) = (peers.transpose()?, &task.lessons.summarised);
        peers.iter().for_each(|it| it.add_fresh_starts(model.to_mut(), sharing));
        Ok(Self { plain, model, waits, minds_awaits, endings, relevance, slice, summarised, peers, survey })
    }

    pub fn numeric(&self, sharing: &Sharing) -> Rc<numeric::Guesses> {
        self.survey.numeric.get_or_init(|| Rc::new(numeric::Guesses::new(&self.plain.spec, sharing))).clone()
    }
}

/// Adds a global that starts as 0.
pub fn ghost(spec: &mut Spec, name: &str, ty: Type, source: &Source) -> Place {
    let (name, source) = (format!("{name}${}", spec.globals.len()).into(), source.clone());
    let id =
        spec.globals.push(Global { name, ty, source, initial: Vec::new(), guarded_by: Vec::new(), of_clients: false });
    spec.global_place(id)
}

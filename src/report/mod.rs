//! The report: one value, and its forms for the terminal, for programs and for people.

mod advice;
pub mod assertions;
pub mod baseline;
mod ci;
pub mod combine;
pub mod dot;
mod excerpts;
pub mod explain;
mod gate;
mod html;
mod markdown;
mod module;
mod problems;
mod read;
pub mod steps;
pub mod terminal;
pub mod text;
pub mod weakness;

use std::{
    collections::HashMap,
    fmt,
    hash::{Hash, Hasher},
    path::Path,
};

use indexmap::IndexMap;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::{baseline::Baseline, combine::Shard};
pub use self::{
    excerpts::Excerpts,
    module::{Coverage, Module},
    read::RUN_AGAIN,
};
use crate::{
    evidence::{
        Scene,
        proof::{self, Binding, Lemma, Standing},
        tree::Tree,
    },
    spec,
    templates::{Generated, NotGenerated},
};

/// The version of `report.json`.
pub const FORMAT: u32 = 1;
pub const JSON: &str = "report.json";
pub const HTML: &str = "report.html";

/// What `bimap verify`, `merge` or `check` found.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    pub format: u32,
    pub verdict: Outcome,
    /// The C conforms to the spec, and no two engines contradict each other.
    pub consistent: bool,
    /// `--require proved`
    pub requires_proof: bool,
    /// A signal cut the run short.
    pub interrupted: bool,
    /// `--only`
    pub only: Vec<String>,
    /// Set if this is one of the reports that `bimap merge` makes one of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    /// Those that `bimap merge` was not given.
    pub missing_shards: Vec<usize>,
    pub sources: Vec<String>,
    /// The functions that clients call, or `main`.
    pub api: Vec<String>,
    pub assumptions: Vec<Assumption>,
    pub properties: Vec<Property>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hints: Vec<Hint>,
    pub contradictions: Vec<Contradiction>,
    /// What no requirement speaks of. It changes no verdict.
    pub unconstrained: Vec<Unconstrained>,
    /// How the C differs from a reviewed spec.
    pub drift: Vec<Change>,
    /// The baseline's entries that no longer apply.
    pub stale: Baseline,
    /// Those of which this run cannot tell.
    pub unverified: Baseline,
    pub engines: Vec<EngineRun>,
    pub warnings: Vec<String>,
    pub modules: Vec<Module>,
}

/// From the worst to the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Fail,
    Inconclusive,
    Pass,
}

/// From the worst to the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Violated,
    Unread,
    Unknown,
    Vacuous,
    Bounded,
    Proved,
    Informal,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Assumption {
    pub text: String,
    /// The document says so. Otherwise bimap guessed it.
    pub stated: bool,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub module: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Property {
    pub id: String,
    /// In a project, its ID starts with this and a slash.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub module: String,
    pub text: String,
    /// A built-in property has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
    pub required: bool,
    pub verdict: Verdict,
    /// Why it is unknown, vacuous or unread, or the bounds within which it holds. For a `reaches`, what its trace shows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The baseline's reason for passing it while it is undecided.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub excused: Option<String>,
    /// The baseline has it as proved, and it no longer is.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub fallen: bool,
    /// How many states `bimap check` visited.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub states: Option<usize>,
    /// The value that a `reaches` has `with min` or `with max`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub optimum: Option<i32>,
    /// No two engines contradict each other on it.
    pub consistent: bool,
    /// The compiled C showed its first finding too.
    pub replayed: bool,
    /// The file in the output folder that plays that finding on the C by itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test: Option<String>,
    /// What it rests on, if it is proved or vacuous, or if a proof shows that what it calls possible is not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub certificate: Option<Certificate>,
    /// What stood in the way of a proof by induction, if it is bounded or unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub obstacle: Option<Obstacle>,
    /// One for each of its sentences that induction proved, or left open.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub trees: Vec<Tree>,
    /// One for each of its sentences that limits what a call may use.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub worst_cases: Vec<WorstCase>,
    pub evidence: Vec<Evidence>,
    pub findings: Vec<Finding>,
    /// Of its first finding. From `bimap check`, also the run that reaches a goal or a run-time error.
    pub trace: Vec<TraceLine>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Hint {
    pub text: String,
    pub source: Source,
    pub standing: Standing,
}

/// The most that a call was found to use.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct WorstCase {
    pub function: String,
    pub value: u64,
    pub unit: String,
    /// No call uses more.
    pub proved: bool,
    /// A run in which one uses this much.
    pub trace: Vec<TraceLine>,
}

impl std::fmt::Display for WorstCase {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let surely = if self.proved { "which is proved to be the most" } else { "which is the most that was found" };
        write!(f, "`{}` can come to {} {}, {surely}", self.function, self.value, self.unit)
    }
}

/// Two requirements that no code could meet together.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Contradiction {
    pub ids: [String; 2],
    /// The call for which no outcome suits both. With none, no state does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Unconstrained {
    pub function: String,
    /// Where the call ends, or else where the function starts.
    #[serde(flatten)]
    pub source: Source,
    /// One that no requirement applies to. With none, that is so of the whole function.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub module: String,
    /// Of the function or the variable.
    pub name: String,
    #[serde(flatten)]
    pub source: Source,
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Certificate {
    /// The file in the output folder that says all this in words.
    pub file: String,
    /// It has SMT-LIB files. A proof whose files bimap could not confirm does not count.
    pub rechecked: bool,
    /// The stored theorems that it rests on, each with its file.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub theorems: Vec<String>,
    /// The outside functions whose meaning it takes from a profile, each with that profile.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub axioms: Vec<String>,
    #[serde(flatten)]
    pub grounds: proof::Certificate,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Obstacle {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
    pub cause: String,
    /// A counterexample to induction: values from which a step goes wrong, though no run need have them.
    pub state: Vec<Binding>,
    /// The invariants that were found about those variables.
    pub known: Vec<Lemma>,
    pub advice: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Source {
    pub file: String,
    pub line: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Evidence {
    pub side: Side,
    pub engine: String,
    pub verdict: Verdict,
    /// How the question that the engine was asked is narrower than the property.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    Model,
    Code,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// From its kind, function and object, and never its line.
    pub fingerprint: String,
    pub message: String,
    #[serde(flatten)]
    pub source: Source,
    /// The weaknesses that it may be, by their numbers in MITRE's list.
    pub cwe: Vec<u32>,
    /// The run stops there, so nothing is known of its rest.
    pub stops: bool,
    /// The baseline's reason for passing it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub excused: Option<String>,
    pub trace: Vec<TraceLine>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TraceLine {
    pub thread: String,
    #[serde(flatten)]
    pub source: Source,
    pub text: String,
    /// The violation depends on it.
    pub matters: bool,
    #[serde(flatten)]
    pub scene: Scene,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct EngineRun {
    pub name: String,
    /// Why it gave no evidence, if it could not run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}

/// The same for the same parts, on any machine.
pub fn fingerprint(parts: &[&str]) -> String {
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(parts.join("\0").as_bytes());
    format!("{:016x}", hasher.finish())
}

/// Of nothing.
impl Default for Report {
    fn default() -> Self {
        Self {
            format: FORMAT,
            verdict: Outcome::Pass,
            consistent: true,
            requires_proof: false,
            interrupted: false,
            only: Vec::new(),
            shard: None,
            missing_shards: Vec::new(),
            sources: Vec::new(),
            api: Vec::new(),
            assumptions: Vec::new(),
            properties: Vec::new(),
            hints: Vec::new(),
            contradictions: Vec::new(),
            unconstrained: Vec::new(),
            drift: Vec::new(),
            stale: Baseline::default(),
            unverified: Baseline::default(),
            engines: Vec::new(),
            warnings: Vec::new(),
            modules: Vec::new(),
        }
    }
}

impl Report {
    /// Each of its forms but the terminal's. `templates` is the folder of `--templates`.
    pub fn files(&self, excerpts: &Excerpts, templates: Option<&Path>) -> Result<Vec<Generated>, NotGenerated> {
        let problems = self.problems();
        let files = [
            (HTML, html::render(self, &problems, excerpts, templates)?),
            ("report.md", markdown::render(self, templates)?),
            ("summary.md", markdown::summary(self, &problems, templates)?),
            ("report.sarif", ci::sarif::render(self, &problems, excerpts)),
            ("report.junit.xml", ci::junit::render(self)),
            ("gl-code-quality-report.json", ci::gitlab::render(&problems, excerpts)),
            ("github-annotations.txt", ci::github::render(&problems, excerpts)),
            (JSON, self.json()),
        ];
        Ok(files.into_iter().map(|(name, text)| Generated { name: name.into(), text }).collect())
    }

    pub fn json(&self) -> String {
        format!("{:#}\n", serde_json::json!(self))
    }

    /// The content of `specs/report.schema.json`.
    pub fn schema() -> String {
        format!("{:#}\n", schemars::schema_for!(Self).as_value())
    }

    /// How many properties have each verdict, the worst first.
    pub fn tally(&self) -> String {
        tally(&self.properties)
    }

    pub fn module_of(&self, property: &Property) -> Option<&Module> {
        self.modules.iter().find(|it| it.name == property.module)
    }

    /// Whether its modules have names.
    pub fn is_project(&self) -> bool {
        self.modules.iter().any(|it| !it.name.is_empty())
    }

    /// Each with its property's ID.
    pub fn worst_cases(&self) -> impl Iterator<Item = (&str, &WorstCase)> {
        self.properties.iter().flat_map(|it| it.worst_cases.iter().map(|case| (it.id.as_str(), case)))
    }

    pub fn by_reason(&self, is_wanted: impl Fn(&Property) -> bool) -> IndexMap<&String, Vec<&Property>> {
        let mut groups = IndexMap::<_, Vec<_>>::new();
        for property in self.properties.iter().filter(|it| is_wanted(it)) {
            property.reason.iter().for_each(|reason| groups.entry(reason).or_default().push(property));
        }
        groups
    }

    /// Each module with its properties.
    pub fn by_module(&self) -> impl Iterator<Item = (&Module, &[Property])> {
        let groups = self.properties.chunk_by(|a, b| a.module == b.module);
        let groups: HashMap<_, _> = groups.map(|group| (&group[0].module, group)).collect();
        self.modules.iter().map(move |module| (module, groups.get(&module.name).copied().unwrap_or_default()))
    }
}

fn tally(properties: &[Property]) -> String {
    let verdicts = properties.iter().map(|it| (it.verdict, it.remark())).sorted().dedup_with_count();
    let counts = verdicts.map(|(count, (verdict, remark))| format!("{count} {verdict}{}", text::aside(remark)));
    counts.pad_using(1, |_| "nothing to check".into()).join(", ")
}

impl Property {
    /// A required one, with no evidence yet.
    pub fn new(id: &str, text: &str, verdict: Verdict) -> Self {
        Self {
            id: id.into(),
            module: String::new(),
            text: text.into(),
            source: None,
            required: true,
            verdict,
            reason: None,
            excused: None,
            fallen: false,
            states: None,
            optimum: None,
            worst_cases: Vec::new(),
            consistent: true,
            replayed: false,
            test: None,
            certificate: None,
            obstacle: None,
            trees: Vec::new(),
            evidence: Vec::new(),
            findings: Vec::new(),
            trace: Vec::new(),
        }
    }

    /// Without its module's name.
    pub fn own_id(&self) -> &str {
        let rest = self.id.strip_prefix(&self.module).filter(|_| !self.module.is_empty());
        rest.and_then(|rest| rest.strip_prefix('/')).unwrap_or(&self.id)
    }

    pub fn built_in(&self) -> Option<spec::BuiltIn> {
        spec::BuiltIn::from_id(self.own_id()).filter(|_| self.source.is_none())
    }

    /// Each engine of one side that has something to say, with its verdict.
    pub fn said_by(&self, side: Side) -> String {
        let evidence = self.evidence.iter().filter(|it| it.side == side && it.verdict != Verdict::Unknown);
        let words = evidence.map(|it| {
            format!(
                "{} {}{}",
                it.engine,
                it.verdict,
                it.scope.as_ref().map(|it| format!(" ({it})")).unwrap_or_default()
            )
        });
        words.unique().join(", ")
    }
}

impl Certificate {
    /// Adds that of another sentence of the same requirement.
    pub fn join(&mut self, other: Self) {
        fn add<T: Clone + Eq + Hash>(ours: &mut Vec<T>, theirs: Vec<T>) {
            *ours = ours.drain(..).chain(theirs).unique().collect();
        }
        self.rechecked &= other.rechecked;
        self.grounds.method = self.grounds.method.min(other.grounds.method);
        add(&mut self.grounds.invariants, other.grounds.invariants);
        add(&mut self.theorems, other.theorems);
        add(&mut self.axioms, other.axioms);
        add(&mut self.grounds.facts, other.grounds.facts);
        add(&mut self.grounds.scripts, other.grounds.scripts);
    }
}

impl From<&spec::Source> for Source {
    fn from(source: &spec::Source) -> Self {
        // Only the system's headers have such a path, and it differs between machines.
        let system = source.file.rsplit_once('/').filter(|_| source.file.starts_with('/'));
        Self { file: system.map_or(source.file.to_string(), |(_, name)| format!("<{name}>")), line: source.line }
    }
}

impl fmt::Display for Contradiction {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [first, second] = &self.ids;
        let nothing = self.call.as_ref().map_or("no state".into(), |call| format!("no outcome of {call}"));
        match first == second {
            true => write!(f, "{first} contradicts itself: {nothing} suits all of its sentences"),
            false => write!(f, "{first} and {second} contradict each other: {nothing} suits both"),
        }
    }
}

impl fmt::Display for Unconstrained {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "{}: {}",
            self.source,
            self.call.clone().unwrap_or_else(|| format!("any call of `{}`", self.function))
        )
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        spec::Source::new(&self.file, self.line).fmt(f)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

//! The report: one value, and its forms for the terminal, for programs and for people.

pub mod assertions;
pub mod explain;
pub mod markdown;
pub mod terminal;

use std::{
    collections::BTreeMap,
    fmt,
    hash::{Hash, Hasher},
};

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    engine::proof::{self, Binding, Lemma},
    spec,
};

/// The version of `report.json`.
pub const FORMAT: u32 = 1;

/// What `bimap verify` or `bimap check` found.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    pub format: u32,
    pub verdict: Outcome,
    /// The C conforms to the spec, and no two engines contradict each other.
    pub consistent: bool,
    pub sources: Vec<String>,
    /// A hash of each file that was read, the system's headers aside.
    pub inputs: BTreeMap<String, String>,
    /// A hash of the spec's file.
    pub spec: String,
    /// The functions that clients call, or `main`.
    pub api: Vec<String>,
    pub assumptions: Vec<Assumption>,
    pub properties: Vec<Property>,
    pub contradictions: Vec<Contradiction>,
    /// What no requirement speaks of. It changes no verdict.
    pub unconstrained: Vec<Unconstrained>,
    pub engines: Vec<EngineRun>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Pass,
    Fail,
    Inconclusive,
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
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Property {
    pub id: String,
    pub text: String,
    /// A built-in property has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
    pub required: bool,
    pub verdict: Verdict,
    /// Why it is unknown, vacuous or unread, or the bounds within which it holds. For a `reaches`, what its trace shows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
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
    pub evidence: Vec<Evidence>,
    pub findings: Vec<Finding>,
    /// Of its first finding. From `bimap check`, also the run that reaches a goal or a run-time error.
    pub trace: Vec<TraceLine>,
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
pub struct Certificate {
    /// The file in the output folder that says all this in words.
    pub file: String,
    /// It has SMT-LIB files. A proof whose files bimap could not confirm does not count.
    pub rechecked: bool,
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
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
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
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

impl Report {
    pub fn json(&self) -> String {
        format!("{:#}\n", serde_json::json!(self))
    }

    /// The content of `specs/report.schema.json`.
    pub fn schema() -> String {
        format!("{:#}\n", schemars::schema_for!(Self).as_value())
    }

    /// How many properties have each verdict, the worst first.
    pub fn tally(&self) -> String {
        let is_excused = |property: &Property| !property.required && property.verdict < Verdict::Bounded;
        let verdicts =
            self.properties.iter().map(|property| (property.verdict, is_excused(property))).sorted().dedup_with_count();
        verdicts
            .map(|(count, (verdict, is_excused))| {
                format!("{count} {verdict}{}", if is_excused { " (not required)" } else { "" })
            })
            .join(", ")
    }
}

impl Property {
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
        add(&mut self.grounds.facts, other.grounds.facts);
        add(&mut self.grounds.scripts, other.grounds.scripts);
    }
}

impl Outcome {
    pub fn of(properties: &[Property], requires_proof: bool) -> Self {
        let required = || properties.iter().filter(|property| property.required);
        let least = |id: &str| {
            if requires_proof && id != spec::BuiltIn::Conformance.id() { Verdict::Proved } else { Verdict::Bounded }
        };
        if required().any(|property| property.verdict == Verdict::Violated) {
            Self::Fail
        } else if required().all(|property| property.verdict >= least(&property.id)) {
            Self::Pass
        } else {
            Self::Inconclusive
        }
    }

    pub fn exit_code(self) -> u8 {
        match self {
            Self::Pass => 0,
            Self::Fail => 1,
            Self::Inconclusive => 3,
        }
    }
}

impl From<&spec::Source> for Source {
    fn from(source: &spec::Source) -> Self {
        Self { file: source.file.to_string(), line: source.line }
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

//! The words of each language, from the tables in `languages/`. A new language is a new table.

use std::sync::LazyLock;

use indexmap::IndexMap;
use serde::Deserialize;

use super::pattern::Pattern;

pub static LANGUAGES: LazyLock<[Language; 2]> =
    LazyLock::new(|| [include_str!("languages/english.yaml"), include_str!("languages/chinese.yaml")].map(load));

/// `english.yaml` says what each entry is for, and what its holes hold.
#[derive(Debug, Deserialize)]
pub struct Language {
    pub modals: Vec<String>,
    pub lookalikes: Vec<String>,
    pub hints: Vec<String>,
    pub circumstances: Vec<String>,
    pub conditionals: Vec<String>,
    pub loop_words: Vec<String>,
    pub split_words: Vec<String>,
    pub negations: IndexMap<String, Vec<String>>,
    pub unnegatable: Vec<String>,
    pub abbreviations: Vec<String>,
    pub reserved: Vec<String>,
    pub layout: Layout,
    pub values: Values,
    pub conditions: Conditions,
    pub outcomes: Outcomes,
    pub rules: Rules,
    pub locks: Locks,
    pub responses: Responses,
    pub resources: Resources,
    pub over_time: OverTime,
    pub assumptions: Assumptions,
    pub advice: Advice,
    pub examples: Examples,
}

#[derive(Debug, Deserialize)]
pub struct Layout {
    pub assumptions: Pattern,
    pub glossary: Pattern,
    pub hints: Pattern,
    pub id_column: Pattern,
    pub requirement_column: Pattern,
    pub numbering: Pattern,
    pub id_word: Pattern,
    pub priority: Pattern,
    pub formal: Pattern,
    pub informal: Pattern,
    pub circumstance: Pattern,
    pub qualification: Pattern,
    pub term_column: Pattern,
    pub meaning_column: Pattern,
    pub function_column: Pattern,
    pub cost_column: Pattern,
    pub every_function: Pattern,
    pub from_column: Pattern,
    pub to_column: Pattern,
    pub any_state: Pattern,
    pub any_of_these: Pattern,
    pub exclusion: Pattern,
    pub these_things: Pattern,
}

#[derive(Debug, Deserialize)]
pub struct Values {
    /// By the C that each stands for.
    pub literals: IndexMap<String, Pattern>,
    pub value_of: Pattern,
    pub described: Pattern,
    pub result: Pattern,
    pub function: Pattern,
    pub it: Pattern,
    pub and: Pattern,
    pub or: Pattern,
    pub equal: Pattern,
    pub unequal: Pattern,
    pub at_least: Pattern,
    pub at_most: Pattern,
    pub greater: Pattern,
    pub less: Pattern,
    pub between: Pattern,
    pub zero: Pattern,
    pub non_zero: Pattern,
    pub null: Pattern,
    pub non_null: Pattern,
    pub positive: Pattern,
    pub negative: Pattern,
    pub non_negative: Pattern,
    pub value_in_relation: Pattern,
    pub value_of_kind: Pattern,
    pub value_such_that: Pattern,
    pub new_object: Pattern,
    pub purpose: Pattern,
}

#[derive(Debug, Deserialize)]
pub struct Conditions {
    pub is: Pattern,
    pub is_not: Pattern,
    pub does_not: Pattern,
    pub holds: Pattern,
    pub does_not_hold: Pattern,
    pub not: Pattern,
    pub returns: Pattern,
    pub does_not_return: Pattern,
    pub is_called: Pattern,
    pub and: Pattern,
    pub or: Pattern,
    pub as_well_as: Pattern,
    pub comma: Pattern,
    pub opener: Pattern,
    pub plural: Pattern,
    pub is_held: Pattern,
    pub is_not_held: Pattern,
    pub any_argument_is: Pattern,
}

#[derive(Debug, Deserialize)]
pub struct Outcomes {
    pub success: Pattern,
    pub failure: Pattern,
    pub succeeds: Pattern,
    pub fails: Pattern,
    pub an_error: Pattern,
    pub any_error: Pattern,
    pub no_error: Pattern,
    pub allocation_fails: Pattern,
    pub allocation_succeeds: Pattern,
    pub example: [String; 2],
}

#[derive(Debug, Deserialize)]
pub struct Locks {
    pub guarded: Pattern,
    pub writes_guarded: Pattern,
    pub never_acquired: Pattern,
    pub never_called: Pattern,
}

#[derive(Debug, Deserialize)]
pub struct OverTime {
    pub returns: Pattern,
    pub holds: Pattern,
    pub becomes: Pattern,
    pub stays_possible: Pattern,
    pub may_yet_become: Pattern,
    pub linear: Pattern,
    pub branching: Pattern,
    pub follows: Pattern,
    pub api_follows: Pattern,
    pub accepted: Pattern,
    pub delivered: Pattern,
    pub delivered_as: Pattern,
    pub exactly_once: Pattern,
    pub in_order: Pattern,
    pub called: Pattern,
}

#[derive(Debug, Deserialize)]
pub struct Resources {
    pub at_most: Counted,
    pub more_than: Counted,
    pub calls_exactly: Pattern,
    pub once: Pattern,
    pub twice: Pattern,
}

#[derive(Debug, Deserialize)]
pub struct Counted {
    pub calls: Pattern,
    pub bytes: Pattern,
    pub cost: Pattern,
}

#[derive(Debug, Deserialize)]
pub struct Advice {
    pub joints: Vec<String>,
    pub rewordings: IndexMap<String, String>,
    pub response: String,
    pub call: String,
    pub state: String,
}

#[derive(Debug, Deserialize)]
pub struct Rules {
    pub shall: Pattern,
    pub shall_not: Pattern,
    pub when: Pattern,
    pub unless: Pattern,
    pub once: Pattern,
    pub trailing_when: Pattern,
    pub trailing_unless: Pattern,
    pub trailing_once: Pattern,
    pub on: Pattern,
    pub trailing_on: Pattern,
    pub otherwise: Pattern,
    pub or_else: Pattern,
    pub as_follows: Pattern,
    pub may_end: Pattern,
    pub hold: Pattern,
    pub hold_together: Pattern,
    pub be: Pattern,
    pub turn: Pattern,
    pub fall_below: Pattern,
    pub rise_above: Pattern,
    pub decrease: Pattern,
    pub increase: Pattern,
    pub change: Pattern,
    pub stay_unchanged: Pattern,
    pub change_only: Pattern,
    pub only_changes: Pattern,
    pub from_to: Pattern,
    pub only_if: Pattern,
    pub may_return: Pattern,
    pub possible: Pattern,
    pub possible_for: Pattern,
    pub impossible: Pattern,
    pub free_of: Pattern,
    pub never_does: Pattern,
    pub deadlock: Pattern,
    pub data_race: Pattern,
    pub divergence: Pattern,
    pub deterministic: Pattern,
}

#[derive(Debug, Deserialize)]
pub struct Responses {
    pub and: Pattern,
    pub not: Pattern,
    pub returns: Pattern,
    pub increase_by: Pattern,
    pub decrease_by: Pattern,
    pub increment: Pattern,
    pub decrement: Pattern,
    pub set: Pattern,
    pub leave_unchanged: Pattern,
    pub ensure: Pattern,
    pub succeed: Pattern,
    pub fail: Pattern,
    pub and_return: Pattern,
    pub change_nothing: Pattern,
    pub only_return: Pattern,
    pub call: Pattern,
    pub future: Pattern,
    pub call_with: Pattern,
    pub free: Pattern,
    pub free_everything: Pattern,
    pub owned_by: Pattern,
    pub owner: Pattern,
    pub block: Pattern,
    pub change: Pattern,
    pub increase: Pattern,
    pub decrease: Pattern,
}

#[derive(Debug, Deserialize)]
pub struct Assumptions {
    pub first: Pattern,
    pub and_returns: Pattern,
    pub last: Pattern,
    pub succeeds: Pattern,
    pub only_when: Pattern,
    pub never_when: Pattern,
    pub never_called: Pattern,
    pub any_time: Pattern,
    pub returns_anything: Pattern,
    pub serial: Pattern,
    pub returns: Pattern,
    pub one_thread: Pattern,
    pub at_most: Pattern,
    pub allocation_succeeds: Pattern,
    pub shares: Pattern,
    pub in_function: Pattern,
    pub elements: Pattern,
    pub bytes: Pattern,
    pub text: Pattern,
    pub opaque: Pattern,
    pub may_be_null: Pattern,
    pub errors_first: Pattern,
    pub is_null: Pattern,
    pub itself: Pattern,
    pub within: Pattern,
    pub handed_out: Pattern,
    pub lent: Pattern,
    pub given_back: Pattern,
    pub keeps: Pattern,
    pub may_call: Pattern,
    pub calls_back_once: Pattern,
    pub handler: Pattern,
    pub ranked_handler: Pattern,
    pub priority: Pattern,
    pub enabled: Pattern,
    pub masks: Pattern,
    pub unmasks: Pattern,
    pub restores: Pattern,
    pub atomic: Pattern,
    pub starts_masked: Pattern,
    pub starts_unmasked: Pattern,
}

#[derive(Debug, Deserialize)]
pub struct Examples {
    pub rules: Vec<String>,
    pub assumptions: Vec<String>,
}

/// Whether all of the text is this phrase, in some language.
pub fn is(text: &str, phrase: impl Fn(&Language) -> &Pattern) -> bool {
    LANGUAGES.iter().any(|language| phrase(language).matches(text))
}

/// The text after this phrase, if it starts with it in some language.
pub fn strip(text: &str, phrase: impl Fn(&Language) -> &Pattern) -> Option<&str> {
    LANGUAGES.iter().find_map(|language| phrase(language).strip(text))
}

/// Reads a table, with each `<name>` in it replaced by that entry of its `shared`.
fn load(table: &str) -> Language {
    #[derive(Deserialize)]
    struct Shared {
        shared: IndexMap<String, String>,
    }
    const BUILT_IN: &str = "the tables of words are built in, and tested";
    let Shared { shared } = serde_saphyr::from_str(table).expect(BUILT_IN);
    let expand = |table: String, (name, words)| table.replace(&format!("<{name}>"), &format!("({words})"));
    serde_saphyr::from_str(&shared.iter().fold(table.to_string(), expand)).expect(BUILT_IN)
}

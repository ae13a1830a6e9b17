# English. pattern.rs gives the notation. In a choice, the longer wording must come first.

shared:
  shall: "shall|must"
  shall_not: "(shall|must) [also] (not ever|not|never)|shan't|mustn't"
  system: "[the|this] (api|system|module|library|program|code|component|driver|implementation)"
  is: "is|are|shall be|must be|will be"
  is_never: "(is|are) (never|not)|(shall|must|will) (never|not) be"
  called: "called|invoked"
  when: "whenever|when|while|if|as long as"
  thread: "threads|thread|tasks|task|clients|client"
  at_once: "at a time|at once|at the same time|concurrently"
  handler: "(interrupt|irq) (handlers|handler|service (routines|routine))|isrs|isr"
  interrupts: "[all|the] (interrupts|irqs)"
  at_start: "(when|as) (` main `|main|the program) starts|at (reset|start [-] up|startup|the start)"
  value: "value|number|integer|pointer|result"

# A sentence with one of these is a requirement, unless it is part of a lookalike.
modals: [shall, must, "shan't", "mustn't"]
lookalikes: []
# Background with one of these, and a name from the C, gets a warning.
hints: [should, never, always, "shouldn't"]
# A lead-in with one of these anywhere in it limits the items under it.
circumstances: [mode, apply when, apply while, apply if, apply only, applies when, applies while, applies if,
  applies only, hold when, hold while, hold if, hold only, true when, true while, true if]
# A stop after one of these ends no sentence.
abbreviations: [e.g, i.e, cf, vs, viz, approx, resp, incl]
# These are names only in backticks.
reserved: [and, or, nor, not, is, it, the, that, if, when, unless, then, shall, must, to, by, than, never, also,
  return, increase, decrease, increment, decrement, reduce, add, subtract, set, reset, assign, leave, keep, ensure,
  guarantee, change, modify, succeed, fail, nothing, unchanged]

layout:
  assumptions: "[general|environmental|environment|usage|caller|design|api|operating|system|key]
    (assumptions|assumption) [and (constraints|dependencies|preconditions|limitations)|(about|on) [the] (callers|caller|environment|use)]"
  glossary: "glossary"
  id_column: "[requirement|req [.]|assumption] (id|identifier|number|no [.]|#)|req|ref|tag|key"
  requirement_column: "(requirements|requirement) [text]|assumption"
  # What may stand before a heading's title, other than digits.
  numbering: "(appendix|annex|section|part) [a|b|c|d]|(a|b|c|d|e|f|i|ii|iii|iv|v|vi|vii|viii) (.|:)"
  # A word that makes an ID of the number after it.
  id_word: "requirement|req|rule|assumption|srs|nfr|swr"
  # A cell that only gives a priority.
  priority: "(must|shall) [[-] have]"
  formal: "formal :"
  informal: "informal"
  # How a lead-in starts if it limits the items under it.
  circumstance: "<when>|unless|once|until|during|after|before|upon|on|where|provided|given|except|only|otherwise
    |in (case|the event|the case)"
  # How a sentence starts if it limits the one before.
  qualification: "otherwise|unless|except|but|else"

values:
  literals: {"0": "zero|false", "1": "one|true", "2": "two", "3": "three", "NULL": "null"}
  value_of: "the value of {1}"
  function: "[the] function {1}|the {1} function"
  it: "it|the function|the call"
  # Between names.
  and: "[,] and|,"
  or: "[,] (or|nor)"
  # Relations to {1}.
  equal: "(equal to|equals|equal|exactly|the same as) {1}"
  unequal: "(different from|other than|unequal to|differs from|differ from) {1}"
  at_least: "(at least|no (less|smaller|lower|fewer) than|(greater|more|larger) than or equal to) {1}"
  at_most: "(at most|no (more|greater|larger|higher) than|(less|smaller) than or equal to) {1}"
  greater: "((greater|more|larger|higher|bigger) than|above|exceeds|exceed) {1}"
  less: "((less|smaller|lower|fewer) than|below) {1}"
  between: "between {1} and {2} [[,] inclusive]"
  # Kinds of value.
  zero: "zero"
  non_zero: "non [-] zero|nonzero|true"
  "null": "null"
  non_null: "non [-] null|nonnull"
  positive: "positive"
  negative: "negative"
  non_negative: "non [-] negative|nonnegative"
  # What is returned: {1} is a relation, a kind and a condition.
  value_in_relation: "(a|an) <value> [that is] {1}"
  value_of_kind: "[a|an] {1} [<value>]"
  value_such_that: "(a|an) <value> such that {1}"

conditions:
  is: "is"
  is_not: "is not|isn't"
  does_not: "does not|doesn't"
  holds: "{1} holds"
  does_not_hold: "{1} (does not|doesn't) hold|not {1}"
  # Function {1}, and value {2}.
  returns: "{1} returns {2}"
  does_not_return: "{1} (does not|doesn't) return {2}"
  is_called: "{1} is <called>"
  and: "[,] and"
  or: "[,] or"
  comma: ","

rules:
  shall: "<shall> [also] [always|at all times]"
  shall_not: "<shall_not>"
  # Condition {1}, before the rule and after it.
  when: "<when> {1} [,|:] [then]"
  unless: "unless {1} [,|:]"
  once: "once {1} [,|:] [then]"
  trailing_when: "[,] <when> {1}"
  trailing_unless: "[,] (unless|except (when|if|while)) {1}"
  trailing_once: "[,] once {1}"
  otherwise: "[,|;] [and] (otherwise|else) [,|:]"
  # What may follow "shall" or "shall never" in a rule about states or changes.
  hold: "hold [true] [at all times]"
  hold_together: "both hold|hold (together|at once|at the same time)"
  be: "be|remain|stay"
  fall_below: "(fall|drop|go) below {1}"
  rise_above: "(rise|grow|go) above {1}"
  decrease: "decrease|be (decreased|reduced|decremented)|go down"
  increase: "increase|be (increased|incremented)|go up"
  change: "change|be (changed|modified)"
  stay_unchanged: "(remain|stay|be) (unchanged|constant|the same)"
  change_only: "(<shall>|may|can) (change only|only change)"
  # Functions {1}, and variables {2}.
  only_changes: "only {1} (<shall>|may|can) [ever] (change|modify) {2}
    |{2} (<shall>|may|can) (only be (changed|modified)|be (changed|modified) only) by {1}"
  from_to: "[,] [and|or] from {1} to {2}"
  # In only_if, {1} is may_return and {2} is a condition.
  only_if: "{1} only (if|when) {2}"
  may_return: "{1} (<shall>|may) return {2}"
  possible: "it <shall> be possible (that {1}|for {1} to hold|to reach a state (where|in which) {1})"
  possible_for: "it <shall> be possible for {1} to {2}"
  impossible: "it (<shall_not> be possible|<shall> be impossible) (that {1}|for {1} to hold)"
  # Faults {1}.
  free_of: "<system> (<shall> (be free (of|from)|have no|contain no) {1}|<shall> be {1} [-] free
    |<shall_not> (have|contain) [any|a] {1})|there <shall> be no {1}"
  never_does: "<system> <shall_not> {1}"
  deadlock: "deadlocks|deadlock"
  data_race: "[data [-]] (races|race) [conditions]"
  divergence: "divergence|diverge"
  deterministic: "<system> <shall> (be deterministic|behave deterministically)"

responses:
  # Before the last response, and before any other.
  and: "[,] and [also]"
  then: ","
  not: "not|never"
  returns: "return {1}"
  # Target {1}, and value {2}.
  increase_by: "(increase|increment) {1} by {2}|add {2} to {1}"
  decrease_by: "(decrease|decrement|reduce) {1} by {2}|subtract {2} from {1}"
  increment: "increment {1}"
  decrement: "decrement {1}"
  set: "(set|reset) {1} (equal to|to) {2}|assign {2} to {1}"
  leave_unchanged: "(leave|keep) {1} (unchanged|unmodified|untouched|as it is|as it was)"
  ensure: "(ensure|guarantee) [that] {1}"
  # Only after "not".
  block: "block"
  change: "(change|modify|alter) {1}"
  increase: "increase {1}"
  decrease: "decrease {1}"

# Functions {1}, and a condition or value {2}.
assumptions:
  first: "[exactly] [one of] {1} <is> <called> [exactly|only] once [,] [and] (before (any|all|every) other
    [api|public] (functions|function|calls|call)|before anything else|first)"
  and_returns: "[,] and returns {1}"
  last: "[exactly] [one of] {1} <is> <called> [exactly|only|at most] once [,] [and] (after (all|every) other
    (calls|call|functions|function) (have|has) (returned|finished|completed)|last)"
  succeeds: "other functions <is> <called> only (if|after) {1} returns {2}"
  only_when: "{1} (<is> <called> only|<is> only <called>|(shall|must|may) only be <called>|may be <called> only)
    <when> {2}"
  never_when: "{1} <is_never> <called> <when> {2}"
  never_called: "{1} <is_never> <called> [by clients|directly]"
  any_time: "{1} (may|can) be <called> at any time"
  returns_anything: "{1} (returns|may return|can return) any value"
  serial: "[api] calls [to the api] (<is_never> [made] (concurrently|concurrent)|(never|do not) overlap
    |<is> (made one at a time|sequential|serialised|serialized))
    |(<system>|[the] functions) <is_never> <called> concurrently|there are no concurrent calls"
  returns: "{1} [always|only] (returns|return) {2}"
  one_thread: "[only|just] (one|a single) <thread> [at a time] [ever] (calls|may call) {1} [at a time]
    |{1} <is> [only] [ever] <called> [only] (by|from) [only] (one|a single) <thread> [only|at a time]"
  at_most: "(at most|no more than) {2} <thread> (calls|call|may call) {1} <at_once>
    |{1} <is> <called> (by|from) (at most|no more than) {2} <thread> <at_once>"
  allocation_succeeds: "[memory] (allocations|allocation) ((never|does not|do not|cannot) (fails|fail)
    |always (succeeds|succeed))"
  # Parameter {1}, and a size {2}.
  shares: "all clients share [the object|one object ,] {1}"
  in_function: "(in|for) {1} ,"
  elements: "{1} points to [an array of] {2} (elements|element)"
  bytes: "{1} points to [a buffer of] {2} (bytes|byte)"
  text: "{1} (points to|is) a string of (at most|no more than) {2} (characters|character)"
  opaque: "{1} is (opaque|an opaque (value|pointer))"
  may_be_null: "{1} (may|can) [also] be null"
  errors_first: "error (rules|requirements|cases) (take|have) (precedence|priority)"
  is_null: "{1} is [always] null"
  itself: "{1} points to its own struct"
  handed_out: "{1} (was|is) [a pointer that was] handed out by <system>"
  lent: "{1} was passed to <system> (earlier|before)"
  given_back: "[,] and is given back"
  keeps: "clients (keep|hold) (at most|no more than) {1} (pointers|pointer) of each type"
  # Outside functions {1}, and API functions {2}.
  may_call: "[the (callbacks|callback)] {1} (may|can) [also] call [back (into|to)] {2}"
  calls_back_once: "a callback makes at most one call , which makes none in turn , and which no rule is about"
  # Functions {1}, and a priority {2}.
  handler: "{1} (is|are) [an|a|the] <handler>"
  ranked_handler: "{1} (is|are) [a] priority [-] {2} <handler>"
  priority: "[,] (of|with|at|and has) [a] priority [of] {1}"
  enabled: "[,] [and|that|which] [is|are] [only] enabled [only] <when> {1}"
  masks: "{1} (masks|mask|disables|disable) <interrupts>"
  unmasks: "{1} (unmasks|unmask|[re [-]] (enables|enable)) <interrupts>"
  restores: "{1} (restores|restore) (<interrupts>|the interrupt (mask|state))"
  atomic: "[all|every|each] ((accesses|access) (to|of)|reads and writes (of|to)) {1} <is> atomic|{1} <is> accessed atomically"
  starts_masked: "<interrupts> are (masked|disabled) <at_start>"
  starts_unmasked: "<interrupts> are (unmasked|enabled|not masked) <at_start>"

# The nearest of these is shown beside a sentence that is unread.
examples:
  rules:
    - "`P` shall always hold."
    - "`P` shall never hold."
    - "`E` shall never exceed `E`."
    - "`E` shall never be less than `E`."
    - "`E` shall always be between `A` and `B`."
    - "While `P`, `Q` shall hold."
    - "Once `P`, `Q` shall always hold."
    - "`x` shall never decrease."
    - "`x` shall never change."
    - "`x` shall change only from `A` to `B`."
    - "Only `f` shall change `x`."
    - "`f` shall never block."
    - "`f` shall return `E`."
    - "`f` shall set `x` to `E`."
    - "`f` shall ensure `Q`."
    - "`f` shall leave `x` unchanged."
    - "`f` shall increase `x` by `E`."
    - "When `P`, `f` shall return `E`."
    - "If `P`, `f` shall return `E`."
    - "If `f` returns `V`, it shall ensure `Q`."
    - "`f` shall return `V` only if `P`."
    - "It shall be possible that `P`."
    - "The API shall be free of deadlock."
    - "The API shall be free of data races."
    - "The API shall be deterministic."
  assumptions:
    - "`f` is called once before any other function."
    - "`f` is called once after all other calls have returned."
    - "`f` is called only when `P`."
    - "`f` is never called."
    - "`f` may be called at any time."
    - "Calls are never concurrent."
    - "Only one thread calls `f`."
    - "At most N threads call `f` at a time."
    - "`ext` returns a value such that `P`."
    - "Allocation never fails."
    - "`p` points to `E` bytes."
    - "In `f`, `p` points to `E` elements."
    - "In `f`, `p` may be NULL."
    - "`h` is an interrupt handler of priority N, enabled while `P`."
    - "`cb` may call `f`."
    - "`ext` masks interrupts."
    - "Accesses to `x` are atomic."

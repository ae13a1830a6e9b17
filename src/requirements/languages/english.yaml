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
  value: "value|number|integer|pointer|result|handle|code|error code"
  role: "parameters|parameter|arguments|argument|variable|flag"
  error: "errors|error|failures|failure"
  occurs: "occurs|occur|happens|(is|are) (encountered|detected)"
  allocation: "[any|an|a|the] [memory] (allocations|allocation)|allocating [the|any] memory"
  returns: "returns|return"
  at_most: "at most|no more than|not more than|up to"
  eventually: "(shall|must) [always] (eventually|sooner or later)"
  stays_possible: "it (shall|must) (always (remain|be|stay)|(remain|stay) [always]) possible"
  holding: "(while|when|if|with) {2} [is] (held|locked)|(while|when) holding {2}|under {2}"

# A sentence with one of these is a requirement, unless it is part of a lookalike.
modals: [shall, must, "shan't", "mustn't"]
lookalikes: []
# Background with one of these, and a name from the C, gets a warning.
hints: [should, never, always, "shouldn't"]
# A lead-in with one of these anywhere in it limits the items under it.
circumstances: [mode, apply when, apply while, apply if, apply only, applies when, applies while, applies if,
  applies only, hold when, hold while, hold if, hold only, true when, true while, true if]
# A sentence with one of these has a condition.
conditionals: [if, when, whenever, while, unless, upon, case, then]
# What makes a hint one about a loop, or a split on cases.
loop_words: [loop, loops]
split_words: [split, cases]
# How to say the opposite of a glossary's term that has one of these verbs, and none of the words below.
negations: {is: [is not, "isn't"], are: [are not, "aren't"], exists: [does not exist, "doesn't exist"]}
unnegatable: [and, or, any, all, "no", not, every, each, some, a, an, that, which]
# A stop after one of these ends no sentence.
abbreviations: [e.g, i.e, cf, vs, viz, approx, resp, incl]
# These are names only in backticks.
reserved: [and, or, nor, not, is, it, the, that, if, when, unless, then, shall, must, to, by, than, never, also,
  return, increase, decrease, increment, decrement, reduce, add, subtract, set, reset, assign, leave, keep, ensure,
  guarantee, change, modify, succeed, fail, nothing, unchanged, are, returns, sets, succeeds, fails, call, calls, free,
  frees, store, "on", upon, otherwise, with]

layout:
  assumptions: "[general|environmental|environment|usage|caller|design|api|operating|system|key]
    (assumptions|assumption) [and (constraints|dependencies|preconditions|limitations)|(about|on) [the] (callers|caller|environment|use)]"
  glossary: "glossary"
  hints: "[proof] (hints|hint)"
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
  term_column: "terms|term|phrase"
  meaning_column: "meaning|means|definition|expression"
  function_column: "functions|function|applies to"
  cost_column: "(costs|cost) [per call]"
  # What is no name in that column.
  every_function: "and|or|all|any"
  from_column: "from [state]|(current|old|source|previous) state|current|old|source"
  to_column: "to [state]|(next|new|target|destination) state|next|new|target|destination"
  any_state: "any [state]|*"
  # In a lead-in, what stands for each item under it: a condition, and a response.
  any_of_these: "(any|either) [one] of (the following|these) [conditions|cases] [holds|hold|applies|apply|occurs|(is|are) (true|met)]"
  # With one of these, a sentence about any of several conditions is not one about each.
  exclusion: "only|unless|except|otherwise|else"
  these_things: "do [all [of]|each of] the following"

values:
  literals: {"0": "zero|false", "1": "one|true", "2": "two", "3": "three", "NULL": "null"}
  value_of: "the value of {1}"
  described: "the [given|supplied|specified|provided] [<role>] {1} [<role>]|<role> {1}|{1} <role>"
  result: "the (return value|returned value|result)"
  function: "[the] function {1}|the {1} function|(a|any|each|every) call (to|of) {1}"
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
  between: "(between {1} and {2}|(in|within) the range [from|of] {1} to {2}) [[,] inclusive]"
  # Kinds of value.
  zero: "zero|0"
  non_zero: "non [-] zero|nonzero|true"
  "null": "null"
  non_null: "non [-] (null|` null `)|nonnull"
  positive: "positive"
  negative: "negative"
  non_negative: "non [-] negative|nonnegative"
  # What is returned: {1} is a relation, a kind and a condition.
  value_in_relation: "(a|an) <value> [that is] {1}"
  value_of_kind: "[a|an] {1} [<value>]"
  value_such_that: "(a|an) <value> such that {1}"
  new_object: "a [pointer to a] (new|newly (allocated|created)) (object|handle|block|instance)"
  # A remark on what is returned.
  purpose: "[,] (indicating|to (indicate|signal)) [an|a|the] (success|<error>)"

conditions:
  is: "is|are [both|all]"
  is_not: "(is|are) not|isn't|aren't"
  does_not: "does not|doesn't"
  holds: "{1} holds"
  does_not_hold: "{1} (does not|doesn't) hold"
  not: "not {1}"
  # Function {1}, and value {2}.
  returns: "{1} returns {2}"
  does_not_return: "{1} (does not|doesn't) return {2}"
  is_called: "{1} is <called>"
  or: "[,] (and / or|or) [if|when]"
  and: "[,] and [if|when]"
  # An "and" that joins only subjects.
  as_well_as: "as well as"
  comma: ","
  opener: "either|both"
  # A verb that shows that the subjects before it share it.
  plural: "are|aren't|exceed|equal|differ"
  is_held: "{1} is held"
  is_not_held: "{1} is not held"
  any_argument_is: "any [of (the|its)] [supplied|given|input|pointer] (parameters|parameter|arguments|argument) (is|are)"

outcomes:
  # These two are also the terms that a glossary defines them by.
  success: "success|[it] (succeeds|succeed)"
  failure: "failure|[it] (fails|fail)"
  # Function {1}.
  succeeds: "[(the|a|every) call (to|of)|calling] {1} (succeeds|is successful|does not fail)"
  fails: "[(the|a|any) call (to|of)|calling] {1} (fails|fail) [for any reason]"
  an_error: "[any|an] [other] (errors|error) [[that] <occurs>]|any [other] <error> [[that] <occurs>]"
  any_error: "(any|an|a) [other] <error> <occurs>|there (is|are) [any|an|a] [other] <error>
    |any [other|underlying] (operation|call) fails"
  no_error: "no <error> <occurs>|there (is|are) no <error>"
  allocation_fails: "<allocation> (fails|fail)|memory (cannot|can't) be allocated|memory runs out"
  allocation_succeeds: "<allocation> (succeeds|succeed)"
  example: [succeeds, result == 0]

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
  # Success, failure, an error or a term, before the rule and after it.
  "on": "(on|upon|in [the] (case|event) of) {1} [,|:]"
  trailing_on: "[,] (on|upon|for|in [the] (case|event) of) {1}"
  otherwise: "[,|;] [and] (otherwise|else) [,|:]"
  # What is returned if the condition does not hold.
  or_else: "[,|;] [and|or] {1} otherwise"
  # What may follow "shall" or "shall never" in a rule about states or changes.
  hold: "hold [true] [at all times]"
  hold_together: "both hold|hold (together|at once|at the same time)"
  be: "be|remain|stay"
  # Only after "shall never".
  turn: "(become|go|get) {1}"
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
  as_follows: "(as follows|(as [shown|listed] in|according to) (the following table|this table|the table [below])) [:]"
  # In only_if, {1} is may_return and {2} is a condition.
  only_if: "{1} only (if|when) {2}"
  may_return: "{1} (<shall>|may) return {2}"
  may_end: "{1} (<shall>|may) {2}"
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

# What {1} is limited by mutex {2}.
locks:
  guarded: "{1} ((shall|must|may) be (accessed|read (and|or) written) only <holding>
    |(shall|must|may) only [ever] be (accessed|read (and|or) written) <holding>
    |(<shall> [always] be|is|are) (protected|guarded) by {2}|<shall_not> be accessed (unless {2} is held|without [holding] {2}))
    |{2} <shall> be (held|locked) (whenever|when|while) (accessing {1}|{1} (is|are) accessed)"
  writes_guarded: "{1} ((shall|must|may) be (written|changed|modified) only <holding>
    |(shall|must|may) only [ever] be (written|changed|modified) <holding>)"
  never_acquired: "{1} <shall_not> be (acquired|locked|taken) <holding>"
  never_called: "{1} <shall_not> be <called> <holding>"

# An item with an ID may leave out "shall", so each verb is here in the present tense too.
responses:
  # Between responses. They are in no order, so only a return may follow "then".
  and: "[,] and [also]|,"
  not: "(does|will) not|doesn't|won't|not|never"
  future: "will"
  returns: "[then] <returns> {1}"
  # Target {1}, and value {2}.
  increase_by: "(increases|increase|increments|increment) {1} by {2}|(adds|add) {2} to {1}"
  decrease_by: "(decreases|decrease|decrements|decrement|reduces|reduce) {1} by {2}|(subtracts|subtract) {2} from {1}"
  increment: "(increments|increment) {1}"
  decrement: "(decrements|decrement) {1}"
  set: "(sets|set|resets|reset) {1} (equal to|to) {2}|(assigns|assign) {2} to {1}
    |(stores|store|places|place|writes|write) {2} (into|in|to) {1}"
  leave_unchanged: "(leaves|leave|keeps|keep) {1} (unchanged|unmodified|untouched|as it is|as it was)"
  ensure: "(ensures|ensure|guarantees|guarantee) [that] {1}"
  succeed: "succeeds|succeed|<returns> success"
  fail: "fails|fail|<returns> (failure|an error)"
  # After "succeed" or "fail", which it then says all about.
  and_return: "[,] (and [shall] <returns>|[by] returning) {1}"
  change_nothing: "[<returns> (and|without)] ((changes|change|does|do) nothing|(changing|doing) anything|(takes|take) no action
    |(has|have) no effect|(makes|make) no (changes|change))"
  only_return: "[then] [simply|just] <returns>"
  # Functions {1}, and arguments {2}.
  call: "(calls|call|invokes|invoke) {1}"
  call_with: "(calls|call|invokes|invoke) {1} [,] (with|passing [it]) {2} [as [the|its|an|a] <role>]"
  free: "(frees|free|deallocates|deallocate) {1}"
  free_everything: "(frees|free|releases|release) (everything|all [of] [the|its] [allocated] (memory|resources))"
  owned_by: "(associated with|(used|held|allocated) (by|for)) {1}"
  owner: "it|the [given] (handle|object|instance)"
  # Only after "not".
  block: "blocks|block"
  change: "(changes|change|modifies|modify|alters|alter) {1}"
  increase: "(increases|increase) {1}"
  decrease: "(decreases|decrease) {1}"

# Responses too. Those under more_than come after "not". A function {1} is called {2} times.
resources:
  at_most:
    calls: "(calls|call|invokes|invoke) {1} <at_most> {2} [times|time]"
    bytes: "(allocates|allocate) <at_most> {1} (bytes|byte) [of memory]"
    cost: "(costs|cost) <at_most> {1}"
  more_than:
    calls: "(calls|call|invokes|invoke) {1} more than {2} [times|time]"
    bytes: "(allocates|allocate) more than {1} (bytes|byte) [of memory]"
    cost: "(costs|cost) more than {1}"
  calls_exactly: "(calls|call|invokes|invoke) {1} exactly {2} [times|time]"
  once: "once"
  twice: "twice"

over_time:
  returns: "{1} (<eventually> (return|terminate|finish|complete)|<shall> [always] (return eventually|terminate))"
  # A condition {1}, or else a subject {1} and what it comes to be.
  holds: "{1} (<eventually> (hold|(be|become) true)|<shall> hold eventually) [again]|eventually [,] {1} <shall> hold"
  becomes: "{1} <eventually> (be|become|reach|return to) {2} [again]"
  stays_possible: "<stays_possible> (that {1}|for {1} to hold|to reach a state (where|in which) {1}) [again]"
  may_yet_become: "<stays_possible> for {1} to (be|become|reach|return to) {2} [again]"
  linear: "ltl :"
  branching: "ctl :"
  follows: "{1} <shall> [always] (follow|obey|conform to) [the] (protocol {2}|{2} protocol)"
  api_follows: "<system> <shall> [always] (follow|obey|conform to) [the] (protocol {1}|{1} protocol)"
  # Item {1} and function {2}, and then the rest of the sentence in this order.
  accepted: "(each|every) {1} [that is] (accepted|taken) by {2}"
  delivered: "<shall> be (delivered|returned|received) by {1}"
  delivered_as: "(as|in|through) {1}"
  exactly_once: "exactly once|once and only once"
  in_order: "[,] [and] in [the same|fifo] order"
  called: "<shall> be (<called>|run) (exactly once|once and only once)"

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
  within: "{1} points (into|inside) {2}"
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

# For the sentence that is offered in place of an unread one.
advice:
  # An unknown phrase starts and ends at one of these, or at a modal or a conditional.
  joints: [and, or, is, are, return, returns, set, increase, decrease, to, by, than, exceed, "on", for, ",", ".", ";"]
  rewordings: {should: shall, will: shall, has to: shall, needs to: shall, is required to: shall, cannot: shall not,
    go over: exceed, go under: be less than, go negative: be negative, become: be, give: return, yield: return}
  response: "ensure `…`"
  call: "formal: When `…`, `f` shall ensure `…`."
  state: "formal: `…` shall always hold."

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
    - "If `ext` fails, `f` shall return `V`."
    - "On success, `f` shall ensure `Q`."
    - "`f` shall call `ext` with `E`."
    - "`f` shall free `p`."
    - "`f` shall change nothing."
    - "`x` shall be accessed only while `m` is held."
    - "`a` shall never be acquired while `b` is held."
    - "`ext` shall never be called while `m` is held."
    - "It shall be possible that `P`."
    - "`f` shall eventually return."
    - "Whenever `P`, `Q` shall eventually hold."
    - "It shall always remain possible that `P`."
    - "Each `item` accepted by `put` shall be delivered by `get` as `*out` exactly once and in order."
    - "`f` shall call `ext` at most N times."
    - "`f` shall allocate at most N bytes."
    - "`f` shall cost at most N."
    - "`f` shall follow protocol `Name`."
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

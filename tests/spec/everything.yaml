format: 1
code: {files: [src/api.c], include_dirs: [include], defines: [CAP=4]}
target: {pointer_size: 4, mutex_size: 24, cond_size: 48}
constants: {OPEN: 0, CLOSED: 1, CAP: 4, EFULL: -28, BIG: 5000000000}
structs:
  node:
    size: 16
    fields:
      next: {type: struct node*, offset: 0}
      value: {type: i32, offset: 4}
      tag: {type: "u8[4]", offset: 8}
      busy: {type: bool, offset: 12}
state:
  lock: {type: mutex, source: "src/api.c:3", initial: unlocked}
  wake: {type: cond, source: "src/api.c:4", initial: ready}
  raised: {type: u64, source: "src/api.c:5", guarded_by: [lock]}
  goal: {type: u32, source: "src/api.c:6", initial: 100}
  state: {type: u8, source: "src/api.c:7", initial: CLOSED}
  on: {type: bool, source: "src/api.c:8", initial: true}
  first: {type: struct node, source: "src/api.c:9", initial: {first.next: "&first", "first.tag[1]": "'a'"}}
  head: {type: struct node*, source: "src/api.c:10", initial: NULL}
  grid: {type: "i16[2][3]", source: "src/api.c:11"}
  row: {type: "i16[3]*", source: "src/api.c:12"}
  wide: {type: u128, source: "src/api.c:13", initial: 340282366920938463463374607431768211455}
  ratio: {type: opaque 8, source: "src/api.c:14"}
  next_id::counter: {type: i8, source: "src/api.c:90"}
functions:
  setup:
    source: src/api.c:16
    role: initialiser
    params: {target: u32}
    result: i32
    locals: {failed: temporary bool, made: struct node*, worker$2: u64}
    succeeds: result >= 0
    steps:
      entry:
        chooses: {into: failed, failure_of: malloc}
        cases:
          - {when: failed, line: 18, returns: -1}
          - {then: {goal: target @ 19}, effects: [initialise: lock, initialise: wake @ 20], goto: make}
      make:
        line: 21
        inner: true
        allocates: {type: struct node, count: 1, lifetime: heap, into: made, zeroed: true}
        cases: [{then: {head: made, result: 0}, goto: start}]
      start:
        line: 22
        spawns: {function: work, arguments: [(void*)made], into: worker$2}
        cases: [{goto: finish}]
      finish:
        line: 23
        joins: {thread: worker$2, into: made}
        cases: [{exit: return}]
  invest:
    source: src/api.c:30
    params: {value: u32, delta: i32, at: struct node*}
    locals: {i: i32, result: result i32, copy: struct node}
    requires: value > 0
    steps:
      entry:
        acquires: lock
        cases:
          - when: state == OPEN && raised < goal
            line: 33
            then: {raised: old(raised) + value}
            effects: [release: lock, broadcast: wake @ 35]
            returns: 0 @ 36
          - when: overflows(delta + 1)
            fails: overflow
            because: delta + 1 overflows
          - when: on
            effects: [sleep: {cond: wake, mutex: lock @ 38}]
            goto: woken
          - releases: [lock @ 40]
            returns: EFULL
      woken:
        line: 38
        acquires: lock
        cases:
          - reads: [at->value @ include/node.h:7]
            then: [{at->value: 1, i: 2}, {at->value: 3}]
            effects: [signal: wake]
            releases: [lock]
            goto: ask
      ask:
        line: 41
        chooses: {into: "*at", from: refill}
        cases: [{goto: help}]
      help:
        line: 42
        calls: {function: next_id, arguments: [i], into: result}
        cases: [{exit: return}]
  next_id:
    source: src/api.c:89
    role: internal
    params: {step: i64}
    result: i32
    locals: {got: bool}
    steps:
      entry:
        inner: true
        tries: {mutex: lock, into: got}
        cases:
          - {when: got, unsupported: inline assembly}
          - {when: step < 0, exit: discard}
          - {when: step == 0, exit: end-process}
          - returns: next_id::counter
  work:
    source: src/api.c:60
    role: internal
    params: {argument: void*}
    result: void*
    locals: {swap: temporary bool}
    steps:
      entry:
        chooses: {into: swap}
        cases: [{then: {result: NULL}, effects: [end_scope: argument], exit: end-thread}]
  awkward:
    source: src/api.c:70
    params: {old: i32, held: u8, unset: i64, u8: u8, valid: bool, "true": u32, "null": i16, "no": bool, "NULL": void*}
    locals: {i32: i32, "false": bool, forall: u64, machine: i128, sum: u8, ready: i8, bool: i8, integer: i8, mutex: i8}
    steps:
      entry:
        cases: [{when: "no", then: {"false": $true, i32: $unset}, exit: return}]
  tear_down:
    source: src/api.c:80
    role: destructor
    locals: {text: temporary u8*, start: "temporary u8[2]", was: "output u8[2]", is: "output u8[2]"}
    buffers:
      text: {content: start, before: was, after: is, string: true}
    steps:
      entry:
        cases: [{effects: [destroy: lock, free: head], exit: return}]
serial: true
assumptions:
  - {text: "`invest` is called only when `value > 0`.", source: "req.md:3"}
  - text: "`setup` is called once before any other function."
properties:
  R1:
    text: Once closed, `raised` shall never be less than `goal`.
    source: req.md:7
    rules:
      - {once: state == CLOSED, while: "on", always: raised >= goal}
      - each_change: raised >= old(raised)
  R2:
    text: 当 `state == OPEN` 时，`invest` 应将 `raised` 增加 `value`。
    source: req.md:8
    rules:
      - {call: invest, when: state == OPEN, ensures: raised == old(raised) + value && result == 0}
  req.md:9:
    text: The rest.
    source: req.md:9
    rules:
      - possible: head != NULL
      - built_in: lost-wakeup
      - unread: no form fits
      - unsupported: it names a float
      - informal: true

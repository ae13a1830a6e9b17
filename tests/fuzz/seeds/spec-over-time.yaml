format: 1
code:
  files: [api.c]
structs:
  node:
    size: 8
    fields:
      next: {type: struct node*, offset: 0}
state:
  slot:
    type: i32
    source: api.c:1
  full:
    type: bool
    source: api.c:1
  head:
    type: struct node*
    source: api.c:2
functions:
  put:
    source: api.c:4
    params: {item: i32}
    result: bool
    steps:
      entry:
        cases:
          - when: "!full"
            then: {slot: item, full: true}
            returns: true
          - when: full
            returns: false

  get:
    source: api.c:5
    locals:
      out: argument 1 i32*
      result: result bool
      out_after: output i32
      out_content: temporary i32
      out_memory: temporary i32*
    steps:
      entry:
        cases:
          - goto: argument
      argument:
        inner: true
        chooses: {into: out_content, argument: out}
        cases:
          - goto: allocate
      allocate:
        inner: true
        allocates: {type: i32, count: (u64)1, lifetime: caller, into: out_memory}
        cases:
          - then: {"*out_memory": out_content, out: out_memory}
            goto: next
      next:
        inner: true
        cases:
          - when: "!valid(out_memory)"
            fails: memory
            because: "`*out` is accessed through a null, dangling or out-of-bounds pointer"
          - then: {"*out_memory": old(slot), full: false, result: true, out_after: old(slot)}
            exit: return

  seven:
    source: api.c:6
    locals: {tmp$2: temporary bool, calls_of_use: output i64}
    steps:
      entry:
        cases:
          - when: "!full"
            line: 4
            then: {slot: 7, full: true, calls_of_use: calls_of_use + 1 @ 6}
            goto: use_call
          - when: full
            line: 4
            then: {calls_of_use: calls_of_use + 1 @ 6}
            goto: use_call
      use_call:
        inner: true
        chooses: {into: tmp$2, from: use}
        cases:
          - exit: return

serial: true
assumptions:
  - text: Calls are never concurrent.
    source: req.md:3
  - text: "analog level = 1; while full:  level' = 1; while !full: level' = -1; every 1: seven()"
    source: req.md:5
  - text: In `get`, `out` points to 1 element.
  - text: "`use` returns any value."
watches:
  - {event: counts-calls, in: seven, of: [use]}
hints:
  - {lemma: slot != 3 || !full, source: req.md:23}
plant:
  lines:
    - analog level = 1
    - "while full:  level' = 1"
    - "while !full: level' = -1"
    - "every 1: seven()"
  source: req.md:5
properties:
  R1:
    text: Each `item` accepted by `put` shall be delivered by `get` as `*out` exactly once and in order.
    source: req.md:14
    rules:
      - accepts:
          - {call: put, when: result, item: item}
        delivers:
          - {call: get, when: result, item: out_after}
        in_order: true
        left_out:
          - seven
  R2:
    text: "`put` shall eventually return."
    source: req.md:15
    rules:
      - returns: put
  R3:
    text: "`list(head, next)` shall always hold."
    source: req.md:16
    rules:
      - always: list(head, next)
  R4:
    text: "`level` shall never exceed 3."
    source: req.md:17
    rules:
      - analog_always: level <= 3
  R5:
    text: "`CTL: AG EF !full`"
    source: req.md:18
    rules:
      - formula: AG EF (!full)
  R6:
    text: "`seven` shall call `use` at most 2 times."
    source: req.md:19
    rules:
      - call: seven
        ensures: calls_of_use <= 2

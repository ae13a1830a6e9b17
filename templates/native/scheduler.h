/* Threads as coroutines that follow the script.
 *
 * A turn is what one thread does before another moves. Operations cut it into stretches. The C stops
 * as soon as it has done all that its turn asks, so it may lag behind the spec but never runs ahead. */

/* The basic blocks that one stretch may take. A long run has more. */
enum { FUEL = 20000000 };
static u64 fuel, more_fuel;
static void *scheduler_top;

typedef void Caller(u64 function, char *arguments, char *results);
/* The harness has them, if there is a harness. */
extern Caller *const bimap_callers[] __attribute__((weak));

static void call_main(u64 function, char *arguments, char *results) {
  static char name[1], *argv[] = {name, 0};
  *(int *)results = ((int (*)(int, char **, char **))function)(1, argv, argv + 1);
}

/* Stands in for a library function that leaves no trace in the spec. */
u64 bimap_idle(void) { return 0; }

static void store(const Slot *slot, u64 slots, char *buffer) {
  for (; slots--; slot++) {
    u64 place[2], bytes[2];
    if (!resolve(&slot->place, place) || !resolve(&slot->value, bytes)) abandon();
    copy((slot->place.kind == ValuePointer ? 0 : buffer) + place[0], bytes, slot->size);
  }
}

static Cell *mention(const CellName *name) {
  Cell *cell = cell_named(name);
  cell->said_at = name;
  open_cell(cell);
  return cell;
}

static void load_stretch(void) {
  expected = 0;
  target = 0;
  fuel = FUEL + more_fuel;
  while (!expected && *cursor != ItemTurn && *cursor != ItemRun && *cursor != ItemEnd) {
    const void *operands = ++cursor;
    switch (cursor[-1]) {
    case ItemObject: declare_object(); break;
    case ItemDrop: end_object(objects[*cursor++]); break;
    case ItemAlone: self->alone = *cursor++; break;
    case ItemStopping: stopping = 1; break;
    case ItemDoubt: doubted = 1; break;
    case ItemGive:
      give(operands);
      cursor = (const void *)((const WriteItem *)operands + 1);
      break;
    case ItemRead: {
      const ReadItem *read = operands;
      Cell *cell = mention(&read->name);
      cell->unhooked = read->unhooked;
      cell->reads++;
      owed++;
      cursor = (const void *)(read + 1);
      break;
    }
    case ItemWrite: {
      const WriteItem *write = operands;
      Cell *cell = mention(&write->name);
      cell->value = &write->value;
      cell->writer = self->call;
      cell->writes += write->owed;
      owed += write->owed;
      cursor = (const void *)(write + 1);
      break;
    }
    case ItemCall: {
      const CallItem *call = self->call = operands;
      cursor = (const void *)(call->slot + call->slots);
      break;
    }
    case ItemTarget:
      target = operands;
      cursor = (const void *)(target->place + target->places);
      break;
    case ItemExpect:
      expected = operands;
      cursor = (const void *)(expected->slot + expected->slots);
      break;
    }
  }
  if (self) place_locals(live);
}

static void yield(void) { bimap_switch(&self->top, scheduler_top); }

/* The C is at `code`, where it may be stopped. */
static void checkpoint(void *code) {
  self->code = (u64)code;
  if (turn_is_over()) yield();
}

/* Waits for the thread's next operation to be due. */
static const ExpectItem *upcoming(void) {
  while (!expected) yield();
  return expected;
}

/* The C is about to do an operation, which must be the one that the spec has next. */
static const ExpectItem *arrive(u64 op, const void *first, const void *second) {
  report.op = op;
  if (upcoming()->op != op) {
    note_values(&first, sizeof first, &expected->first);
    differ(OutcomeOtherOperation, expected);
  }
  int first_differs = !holds(&first, sizeof first, &expected->first);
  if (first_differs || !holds(&second, sizeof second, &expected->second)) {
    note_values(first_differs ? &first : &second, sizeof first, first_differs ? &expected->first : &expected->second);
    differ(first_differs ? OutcomeOtherOperation : OutcomeOtherOperand, expected);
  }
  settle();
  return expected;
}

/* The operation is done. */
static void go_on(void) {
  load_stretch();
  checkpoint((void *)self->code);
}

static void finish_call(void) {
  /* A client frees those of its own blocks that the C has not. */
  while (upcoming()->op == OpFree && objects[expected->first.low]->item->home == HomeClient) settle(), go_on();
  const ExpectItem *item = arrive(OpReturn, 0, 0);
  for (const Slot *slot = item->slot; slot < item->slot + item->slots; slot++) {
    char *result = self->results + slot->place.low;
    if (holds(result, slot->size, &slot->value)) continue;
    note_values(result, slot->size, &slot->value);
    report.cell.cell = slot - item->slot;
    differ(OutcomeOtherResult, item);
  }
  self->depth = 0;
  go_on();
}

static void end_thread(void *result) {
  for (unsigned key = 1; key <= keys; key++) {
    void *value = self->specifics[key];
    self->specifics[key] = 0;
    if (value && destructors[key]) destructors[key](value);
  }
  self->result = *(void **)self->results = result;
  finish_call();
}

static Thread *start_thread(u64 index);

static Thread *launch(const ExpectItem *item, void *routine) {
  Thread *thread = start_thread(item->answer);
  thread->call = item;
  thread->routine = routine;
  return thread;
}

/* Does what the spec has before a function's first line, where no C stands for it. */
static void prepare(void) {
  while (expected && expected->slots && (expected->op == OpAwait || expected->op == OpSpawn)) {
    Thread *thread = expected->op == OpSpawn ? launch(expected, (void *)expected->first.low) : 0;
    for (u64 i = 0, bytes[2]; thread && i < expected->slots; i++)
      thread->passed[i] = resolve(&expected->slot[i].value, bytes) ? (void *)bytes[0] : 0;
    settle(), go_on();
  }
}

static void run_thread(void) {
  void *(*routine)(void *, void *, void *) = self->routine;
  self->routine = 0;
  if (routine) prepare(), end_thread(routine(self->passed[0], self->passed[1], self->passed[2]));
  for (;;) {
    prepare();
    const CallItem *call = self->call;
    store(call->slot, call->slots, self->arguments);
    (call->caller ? bimap_callers[call->caller - 1] : call_main)(call->function, self->arguments, self->results);
    finish_call();
  }
}

static Thread *start_thread(u64 index) {
  Thread *thread = threads[index] = (Thread *)(stacks + index * STACK_BYTES);
  fill(thread, 0, __builtin_offsetof(Thread, frames));
  void **top = (void **)((char *)thread + STACK_BYTES) - 2;
  *top = run_thread;
  thread->top = top - SAVED_REGISTERS;
  return thread;
}

/* Reads the part of the script that comes before the runs. */
static void declare_globals(void) {
  arena = arena_start = reserve(ARENA_BYTES);
  objects = reserve(sizeof(Object *) * {{ max_objects }});
  stacks = reserve(STACK_BYTES * THREADS);
  load_stretch();
  settle();
}

static void play_run(void) {
  more_fuel = cursor[2];
  cursor += 3;
  if (__builtin_setjmp(run_end)) return;
  while (*cursor == ItemTurn) {
    self = threads[cursor[1]] ? threads[cursor[1]] : start_thread(cursor[1]);
    cursor += 2;
    load_stretch();
    if (!self->signal && !turn_is_over()) bimap_switch(&scheduler_top, self->top);
    /* A crash just past the end of the turn may be the fault that the spec has next. */
    if (self->signal && !turn_is_over()) {
      if (self->signal == SIGSEGV && is_due(FaultMemory)) break;
      /* A trap, or the return of a stub for a function that never returns. */
      if (self->signal == SIGILL && stopping && !(expected && expected->op == OpFault)) break;
      report.found.kind = ValueNumber;
      report.found.low = self->signal;
      differ(OutcomeCrashed, 0);
    }
    settle();
  }
  write_report(OutcomeSame, 0);
}

static void on_signal(int signal, void *info, void *context) {
  self->signal = signal;
  self->code = interrupted_code(context) + 1;
  yield();
}

/* The library functions that the spec models. Each is weak, so that the user's own definition wins. */
#define STUB __attribute__((weak))
#define ALSO(name, stub) __typeof__(stub) name __attribute__((weak, alias(#stub)))
#define ENTER() checkpoint(HERE)
enum { EAGAIN = 11, EBUSY = 16 };

/* An operation that only has to be done at the right time. */
static int perform(u64 op, const void *first) {
  if (stopping) return 0;
  arrive(op, first, 0);
  go_on();
  return 0;
}

static int fails(void) {
  if (upcoming()->op != OpFail) return 0;
  perform(OpFail, 0);
  return 1;
}

static Cell *lock_at(const char *address) {
  Object *object = object_at(address);
  Cell *cell = object ? cell_from(object, address) : 0;
  return cell && cell < object->cells + object->item->cells && cell->item->kind == CellLock ? cell : 0;
}

static void set_holder(const char *mutex, Thread *holder) {
  Cell *cell = lock_at(mutex);
  if (cell) cell->holder = holder;
}

static int acquire(u64 op, void *mutex) {
  int taken = arrive(op, mutex, 0)->answer;
  if (taken) set_holder(mutex, self);
  go_on();
  return taken ? 0 : EBUSY;
}

static int initialise(void *code, void *address) {
  access(code, address, 1, 1);
  Cell *cell = lock_at(address);
  if (!stopping && cell && cell->writer != self->call) differ_at(cell, OutcomeHiddenInitialise, 0);
  return 0;
}

STUB int pthread_mutex_lock(void *mutex) { return ENTER(), acquire(OpLock, mutex); }
STUB int pthread_mutex_trylock(void *mutex) { return ENTER(), acquire(OpTryLock, mutex); }

STUB int pthread_mutex_unlock(void *mutex) {
  ENTER();
  set_holder(mutex, 0);
  return perform(OpUnlock, mutex);
}

STUB int pthread_cond_wait(void *cond, void *mutex) {
  ENTER();
  arrive(OpWait, cond, mutex);
  set_holder(mutex, 0);
  go_on();
  return acquire(OpLock, mutex);
}

STUB int pthread_cond_signal(void *cond) { return ENTER(), perform(OpSignal, cond); }
STUB int pthread_cond_broadcast(void *cond) { return ENTER(), perform(OpBroadcast, cond); }
STUB int pthread_mutex_init(void *mutex) { return initialise(HERE, mutex); }
STUB int pthread_cond_init(void *cond) { return initialise(HERE, cond); }
STUB int pthread_mutex_destroy(void *mutex) { return ENTER(), perform(OpDestroy, mutex); }
STUB int pthread_cond_destroy(void *cond) { return ENTER(), perform(OpDestroy, cond); }

STUB int pthread_create(u64 *handle, void *attributes, void *(*routine)(void *), void *argument) {
  ENTER();
  if (fails()) return EAGAIN;
  const ExpectItem *item = arrive(OpSpawn, routine, argument);
  Thread *thread = start_thread(item->answer);
  thread->call = item;
  thread->routine = routine;
  thread->argument = argument;
  go_on();
  access(HERE, (char *)handle, sizeof *handle, 1);
  *handle = item->answer;
  return 0;
}

STUB int pthread_join(u64 handle, void **result) {
  ENTER();
  arrive(OpJoin, (void *)handle, 0);
  go_on();
  if (!result) return 0;
  access(HERE, (char *)result, sizeof *result, 1);
  *result = threads[handle]->result;
  return 0;
}

STUB void pthread_exit(void *result) {
  ENTER();
  end_thread(result);
  /* A client may start another call. */
  run_thread();
}

/* The spec's block has as many whole elements as fit in the size that was asked for. */
static void *allocate(u64 size, int byte) {
  if (fails()) return 0;
  u64 element = upcoming()->op == OpAllocate ? expected->slot->size : 1;
  Object *object = objects[arrive(OpAllocate, (void *)(size - size % element), 0)->answer];
  char *block = object->base = allot(size + 1);
  fill(block, byte, size);
  open_object(object);
  go_on();
  return block;
}

STUB void *malloc(u64 size) { return ENTER(), allocate(size, 0xa5); }
STUB void *calloc(u64 count, u64 size) { return ENTER(), allocate(count * size, 0); }

STUB void free(void *block) {
  ENTER();
  if (block) perform(OpFree, block);
}

/* These never return: the script has nothing more for the run. */
static void stop(u64 op) {
  arrive(op, 0, 0);
  go_on();
  for (;;) yield();
}

STUB void __assert_fail(void) { ENTER(), stop(OpAssert); }
STUB void abort(void) { ENTER(), stop(upcoming()->op == OpExit ? OpExit : OpAssert); }
STUB void exit(void) { ENTER(), stop(OpExit); }
ALSO(_exit, exit);
ALSO(_Exit, exit);
ALSO(quick_exit, exit);
ALSO(err, exit);
ALSO(errx, exit);
ALSO(__assert, __assert_fail);
ALSO(__assert_func, __assert_fail);

STUB void assert(int holds) {
  if (!holds) ENTER(), stop(OpAssert);
}

STUB int pthread_detach(void) { return 0; }
ALSO(pthread_yield, pthread_detach);
ALSO(sched_yield, pthread_detach);

STUB int abs(int value) { return value < 0 ? -value : value; }
STUB long labs(long value) { return value < 0 ? -value : value; }
ALSO(llabs, labs);
ALSO(imaxabs, labs);

/* Of the locals that have the target's name, the one that an argument points into. */
static char *find_target(char *const *registers, char *const *stacked) {
  for (u64 position = 0; position < REGISTER_ARGUMENTS + 16; position++) {
    char *argument = position < REGISTER_ARGUMENTS ? registers[position] : stacked[position - REGISTER_ARGUMENTS];
    for (u64 depth = self->depth; depth--;)
      for (u64 i = 0; i < target->places; i++) {
        char *local = in_frame(target->place + i, depth);
        if (local && (u64)(argument - local) < target->size) return local;
      }
  }
  abandon();
  return 0;
}

/* A function with no body does what the script says, and nothing else: it overwrites, and then gives its
 * result. `frame` is its stub's frame pointer. */
void bimap_outside(u64 function, char *result, char *const *registers, char *const *frame) {
  checkpoint(frame[1]);
  if (stopping) return;
  for (u64 overwrites = 1; overwrites;) {
    const ExpectItem *item = arrive(OpCall, (void *)function, 0);
    store(item->slot, item->slots, target ? find_target(registers, frame + 2) : result);
    overwrites = item->answer;
    go_on();
  }
}

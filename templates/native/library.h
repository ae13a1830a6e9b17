/* The library functions that the spec models. Each is weak, so that the user's own definition wins. */
#define STUB __attribute__((weak))
#define ALSO(name, stub) __typeof__(stub) name __attribute__((weak, alias(#stub)))
#define ENTER() checkpoint(HERE)
/* The spec may do this in other steps than the stub does. */
#define DOUBT() (doubted = 1)
enum { EPERM = 1, EAGAIN = 11, ENOMEM = 12, EBUSY = 16, EDEADLK = 35, ETIMEDOUT = 110 };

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

STUB int *__errno_location(void) { return DOUBT(), &self->error_number; }

/* How a function that uses errno fails. */
static int fail_with(int error) { return self->error_number = error, -1; }

/* The spec's block has as many whole elements as fit in the size that was asked for. */
static void *allocate(u64 size, int byte) {
  if (fails()) return fail_with(ENOMEM), (void *)0;
  u64 element = upcoming()->op == OpAllocate ? expected->slot->size : 1;
  Object *object = objects[arrive(OpAllocate, (void *)(size - size % element), 0)->answer];
  if (size > ARENA_BYTES / 4) abandon();
  char *block = object->base = allot_block(size > object->item->size ? size : object->item->size, byte);
  open_object(object);
  go_on();
  /* A profile may say that zeroes initialise a lock. */
  for (Cell *cell = object->cells; doubted && !byte && cell < object->cells + object->item->cells; cell++)
    if (cell->item->kind == CellLock && cell->writes) cell->writes--, owed--, cell->set = 1;
  return block;
}

static void release_block(char *block) {
  Object *object = object_at(block);
  int is_block = object && object->base == block && object->item->home == HomeGiven && !object->item->address;
  if (block && !is_block) show(FaultMemory);
  if (stopping && is_block) end_object(object);
  if (block) perform(OpFree, block);
}

enum { JUNK = 0xa5 };
STUB void *malloc(u64 size) { return ENTER(), allocate(size, JUNK); }
STUB void *calloc(u64 count, u64 size) { return ENTER(), allocate(count * size, 0); }
STUB void *aligned_alloc(u64 alignment, u64 size) { return ENTER(), DOUBT(), allocate(size, JUNK); }
ALSO(memalign, aligned_alloc);
STUB void free(void *block) { ENTER(), release_block(block); }

STUB int posix_memalign(void **into, u64 alignment, u64 size) {
  void *block = (ENTER(), DOUBT(), allocate(size, JUNK));
  if (block) access(HERE, (char *)into, sizeof *into, 1), *into = block;
  return block ? 0 : ENOMEM;
}

STUB void *realloc(char *old, u64 size) {
  ENTER(), DOUBT();
  Object *object = object_at(old);
  if (old && (!object || object->base != old)) show(FaultMemory), abandon();
  char *block = allocate(size, JUNK);
  if (!block || !old) return block;
  __tsan_memmove(block, old, size < object->item->size ? size : object->item->size);
  ENTER(), release_block(old);
  return block;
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

STUB int abs(int value) { return value < 0 ? -value : value; }
STUB long labs(long value) { return value < 0 ? -value : value; }
STUB double difftime(long end, long start) { return (double)end - (double)start; }
ALSO(llabs, labs);
ALSO(imaxabs, labs);

STUB unsigned short htons(unsigned short value) { return __builtin_bswap16(value); }
STUB unsigned htonl(unsigned value) { return __builtin_bswap32(value); }
ALSO(ntohs, htons);
ALSO(ntohl, htonl);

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

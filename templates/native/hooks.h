/* What clang's instrumentation calls: before each access, in each basic block, and round each function. */
#define HERE __builtin_return_address(0)

static int is_holding(const Cell *lock) {
  for (u64 i = 0; i < self->held_count; i++)
    if (self->held[i] == lock) return 1;
  return 0;
}

static int holds_guards(const Object *object) {
  const CellName *guard = (const void *)(object->item + 1);
  for (u64 i = 0; i < object->item->guards; i++)
    if (!is_holding(cell_named(guard + i))) return 0;
  return 1;
}

/* What is wrong with an access that another thread could meet and that the spec does not show. */
static u64 protection(const Cell *cell, int writes) {
  if (self->alone || cell->item->kind != CellPlain) return OutcomeSame;
  if (!holds_guards(cell->object)) return writes ? OutcomeUnguardedWrite : OutcomeUnguardedRead;
  return writes && !cell->object->item->guards && cell->writer != self->call ? OutcomeHiddenWrite : OutcomeSame;
}

/* Keeps track of which cells are set, and sees whether the access is a run-time error. */
static void check_access(const char *address, u64 size, int writes) {
  if (is_due(FaultMemory) && is_invalid(address, size)) show(FaultMemory);
  Object *object = object_at(address);
  /* Such a write could land in the runtime's own memory. */
  if (stopping && writes && (u64)(address - stacks) >= STACK_BYTES * THREADS && is_invalid(address, size)) abandon();
  if (!object) return;
  for (Cell *cell = cell_from(object, address); cell < object->cells + object->item->cells; cell++) {
    if (object->base + cell->item->offset >= address + size) break;
    /* A number that gets only its first bytes stays unset. */
    int is_cut_off = cell->item->kind == CellPlain && object->base + cell->item->offset + cell->item->size > address + size;
    if (writes) cell->set |= !is_cut_off, cell->destroyed = 0;
    else if (!cell->set) show(FaultUninitialised);
  }
}

/* An access at which the thread is not stopped. */
static void touch(const char *address, u64 size, int writes) {
  if (size) check_access(address, size, writes);
  if (stopping || !size) return;
  Object *object = object_at(address);
  int is_local = (u64)(address - stacks) < STACK_BYTES * THREADS;
  /* The spec has one size for all kinds of lock. */
  if (object && object->item->cells == 1 && object->cells->item->kind == CellLock && address == object->base) size = 1;
  if (writes && !is_local && (!object || size > object->item->size - (address - object->base)))
    differ(OutcomeStrayWrite, 0);
  if (!object) return;

  int paid = 0, unasked = 0;
  Cell *exposed = 0, *end = object->cells + object->item->cells;
  for (Cell *cell = cell_from(object, address); cell < end; cell++) {
    if (object->base + cell->item->offset >= address + size) break;
    if (cell->item->kind == CellPrivate) continue;
    if (!exposed && protection(cell, writes) != OutcomeSame) exposed = cell;
    u64 *debt = writes ? &cell->writes : &cell->reads;
    if (*debt) --*debt, owed--, paid = 1;
    else unasked = 1;
    if (writes) cell->written_at = self->code, open_cell(cell);
  }
  /* The turn ends between two cells that the C copies at once. */
  if (paid && unasked && !expected && !owed) abandon();
  if (exposed) differ_at(exposed, protection(exposed, writes), 0);
}

static void access(void *code, const char *address, u64 size, int writes) {
  checkpoint(code);
  self->floor = *(char **)__builtin_frame_address(0) + 2 * sizeof(void *);
  touch(address, size, writes);
  self->floor = 0;
}

#define ACCESS_HOOKS(size) \
  void __tsan_read##size(void *address) { access(HERE, address, size, 0); } \
  void __tsan_write##size(void *address) { access(HERE, address, size, 1); } \
  void __tsan_unaligned_read##size(void *) __attribute__((alias("__tsan_read" #size))); \
  void __tsan_unaligned_write##size(void *) __attribute__((alias("__tsan_write" #size)));
ACCESS_HOOKS(1)
ACCESS_HOOKS(2)
ACCESS_HOOKS(4)
ACCESS_HOOKS(8)
ACCESS_HOOKS(16)

/* The cell that holds this byte, or else the next in its object. */
static Cell *cell_at(const char *address) {
  Object *object = object_at(address);
  Cell *cell = object ? cell_from(object, address) : 0;
  return cell && cell < object->cells + object->item->cells ? cell : 0;
}

/* How many of these bytes there are up to the end of their first cell. */
static u64 piece(const char *address, u64 size) {
  Cell *cell = cell_at(address);
  u64 bytes = cell ? cell->object->base + cell->item->offset + cell->item->size - address : size;
  return bytes < size ? bytes : size;
}

/* Copies through `held`, whose first `read` bytes are there already. Where the turn may end in the middle, it
 * goes a cell at a time, and reads or writes next as the spec does. */
static void transfer(void *code, char *to, const char *from, char *held, u64 read, u64 size) {
  enum { MOST_IN_PIECES = 4096 };
  int unasked = 0, overlaps = !read && (u64)(to - from + size) < 2 * size;
  for (u64 written = 0; written < size;) {
    self->code = (u64)code;
    if (turn_is_over()) yield(), doubted = 1;
    int is_whole = expected || size > MOST_IN_PIECES;
    Cell *source = read < size ? cell_at(from + read) : 0, *target = cell_at(to + written);
    int writes_first = !is_whole && !overlaps && written < read && target && target->writes && !(source && source->reads);
    if (read < size && !writes_first) {
      u64 bytes = is_whole ? size - read : piece(from + read, size - read);
      touch(from + read, bytes, 0), copy(held + read, from + read, bytes);
      read += bytes;
    } else {
      u64 bytes = is_whole ? read - written : piece(to + written, read - written);
      unasked |= !is_whole && target && target->item->kind == CellPlain && !target->writes;
      touch(to + written, bytes, 1), copy(to + written, held + written, bytes);
      written += bytes;
    }
  }
  /* The spec may be in the middle of a copy that goes from the other end. */
  doubted |= unasked;
}

/* A size that is wrong must show as the access that it is, and not overrun the stack. */
static void check_size(void *code, const char *address, u64 size) {
  checkpoint(code);
  if (size > STACK_BYTES / 2) check_access(address, size, 0), abandon();
}

void *__tsan_memmove(void *to, const void *from, u64 size) {
  check_size(HERE, from, size);
  transfer(HERE, to, from, __builtin_alloca(size), 0, size);
  return to;
}

void *__tsan_memset(void *to, int byte, u64 size) {
  check_size(HERE, to, size);
  char *held = __builtin_alloca(size);
  fill(held, byte, size);
  transfer(HERE, to, 0, held, size, size);
  return to;
}

void *__tsan_memcpy(void *to, const void *from, u64 size) {
  check_size(HERE, from, size);
  if (to != from && (u64)(to - from + size - 1) < 2 * size - 1 && size) show(FaultMemory);
  transfer(HERE, to, from, __builtin_alloca(size), 0, size);
  return to;
}

/* Before version 16, clang calls these by their usual names. */
void *memcpy(void *, const void *, u64) __attribute__((weak, alias("__tsan_memcpy")));
void *memmove(void *, const void *, u64) __attribute__((weak, alias("__tsan_memmove")));
void *memset(void *, int, u64) __attribute__((weak, alias("__tsan_memset")));

/* The checks of -fsanitize=undefined. Where the spec has no error, the C goes on as the processor does. */
#define CHECK(name, fault) \
  void __ubsan_handle_##name(void) { checkpoint(HERE), show(fault); }
CHECK(add_overflow, FaultOverflow)
CHECK(sub_overflow, FaultOverflow)
CHECK(mul_overflow, FaultOverflow)
CHECK(negate_overflow, FaultOverflow)
CHECK(shift_out_of_bounds, FaultOverflow)
CHECK(out_of_bounds, FaultMemory)

void __ubsan_handle_divrem_overflow(void *check, u64 dividend, u64 divisor) {
  checkpoint(HERE);
  show(divisor ? FaultOverflow : FaultDivision);
}

/* A thread-local variable gets its room when the thread first asks for it. */
typedef struct { u64 size, alignment, unused; const char *initial; } ThreadLocal;
void *__emutls_get_address(const ThreadLocal *variable) {
  for (u64 i = 0; i < self->thread_locals; i++)
    if (self->thread_local[i].key == variable) return self->thread_local[i].address;
  char *address = self->thread_local_room + self->thread_local_bytes;
  self->thread_local_bytes += (variable->size + 15) & ~15ul;
  if (self->thread_locals == MAX_THREAD_LOCALS || self->thread_local_bytes > BUFFER_BYTES) abandon();
  if (variable->initial) copy(address, variable->initial, variable->size);
  else fill(address, 0, variable->size);
  self->thread_local[self->thread_locals].key = variable;
  return self->thread_local[self->thread_locals++].address = address;
}

void __sanitizer_cov_trace_pc(void) {
  checkpoint(HERE);
  if (!--fuel) differ(OutcomeHung, 0);
}

void __tsan_func_entry(void *caller) {
  self->code = (u64)HERE;
  if (self->depth == MAX_DEPTH) differ(OutcomeHung, 0);
  self->frames[self->depth].code = self->code;
  self->frames[self->depth++].base = *(char **)__builtin_frame_address(0);
  place_locals(live);
}

void __tsan_init(void) {}

void __tsan_func_exit(void) {
  checkpoint(HERE);
  char *base = self->frames[--self->depth].base;
  for (Object *object = live; object; object = object->next_live)
    if (object->owner == self && object->base == base + object->item->place.offset)
      object->last_base = object->base, object->base = 0;
}

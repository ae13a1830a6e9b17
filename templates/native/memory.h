/* The spec's objects in the C's memory, and comparing the two. */

/* The live object that holds this address, or else one that ends just before it. */
static Object *object_at(const char *address) {
  Object *before = 0;
  for (Object *object = live; object; object = object->next_live) {
    u64 offset = address - object->base;
    if (object->base && offset < object->item->size) return object;
    if (object->base && offset == object->item->size) before = object;
  }
  return before;
}

/* Whether the C may not touch these bytes. What lies in no object is wrong only where all else is in one. */
static int is_invalid(const char *address, u64 size) {
  extern const char __executable_start[];
  Object *object = object_at(address);
  if (object) return size > object->item->size - (address - object->base);
  if (address < __executable_start || (u64)(address - arena_start) < ARENA_BYTES) return 1;
  if (address > (char *)(self + 1) && address < self->floor) return 1;
  for (u64 i = 0; i < object_count; i++)
    if (objects[i]->last_base && (u64)(address - objects[i]->last_base) < objects[i]->item->size) return 1;
  return 0;
}

/* The first cell that ends after this address. */
static Cell *cell_from(Object *object, const char *address) {
  u64 low = 0, high = object->item->cells;
  while (low < high) {
    const CellItem *middle = object->cells[(low + high) / 2].item;
    if (object->base + middle->offset + middle->size > address) high = (low + high) / 2;
    else low = (low + high) / 2 + 1;
  }
  return object->cells + low;
}

static Cell *cell_named(const CellName *name) { return objects[name->object]->cells + name->cell; }

/* Gives the value's bytes, unless it is unset or points to an object that has no address. */
static int resolve(const Value *value, u64 bytes[2]) {
  int is_pointer = value->kind == ValuePointer;
  if (value->kind == ValueUnset || (is_pointer && !objects[value->low]->base)) return 0;
  bytes[0] = is_pointer ? (u64)objects[value->low]->base + value->high : value->low;
  bytes[1] = value->high;
  return 1;
}

static int is_function(const char *address) {
  extern const char __executable_start[], __etext[];
  return address >= __executable_start && address < __etext;
}

static int holds(const void *address, u64 size, const Value *value) {
  u64 bytes[2];
  if (!resolve(value, bytes)) return 1;
  if (value->kind == ValueNumberOrFunction && is_function(*(char *const *)address)) return 1;
  for (u64 i = 0; i < size; i++)
    if (((const char *)address)[i] != ((char *)bytes)[i]) return 0;
  return 1;
}

static void note_values(const void *address, u64 size, const Value *wanted) {
  report.found.kind = ValueNumber;
  copy(&report.found.low, address, size);
  Object *pointee = size == sizeof(void *) ? object_at((char *)report.found.low) : 0;
  if (pointee) {
    report.found.kind = ValuePointer;
    report.found.high = report.found.low - (u64)pointee->base;
    report.found.low = pointee->index;
  }
  copy(&report.wanted, wanted, sizeof *wanted);
}

static void differ_at(Cell *cell, u64 outcome, const void *item) {
  report.cell.object = cell->object->index;
  report.cell.cell = cell - cell->object->cells;
  differ(outcome, item);
}

static void open_cell(Cell *cell) {
  if (cell->open) return;
  cell->open = 1;
  cell->next_open = open_cells;
  open_cells = cell;
}

static void open_object(Object *object) {
  for (u64 i = object->item->cells; i--;) open_cell(object->cells + i);
}

static void forgive(Cell *cell) {
  owed -= cell->reads + cell->writes;
  cell->reads = cell->writes = 0;
}

static int agrees(Cell *cell) {
  char *base = cell->object->base;
  if (!base) return 1;
  /* Any write may be what initialises a lock, since its initialiser macro compiles to plain stores. */
  if (cell->item->kind == CellLock) return !cell->writes;
  return cell->item->kind != CellPlain || holds(base + cell->item->offset, cell->item->size, cell->value);
}

/* Whether the C has done all that the turn asks, so that it must stop. */
static int turn_is_over(void) {
  if (expected || owed) return 0;
  for (Cell *cell = open_cells; cell; cell = cell->next_open)
    if (!agrees(cell)) return 0;
  return 1;
}

/* Ends a stretch: each listed read has been made, and each cell holds what the spec says. */
static void settle(void) {
  for (Cell *cell; !stopping && (cell = open_cells); open_cells = cell->next_open) {
    if (cell->reads) differ_at(cell, OutcomeMissedRead, cell->said_at);
    if (!agrees(cell)) {
      if (cell->item->kind == CellLock) differ_at(cell, OutcomeUninitialised, cell->said_at);
      note_values(cell->object->base + cell->item->offset, cell->item->size, cell->value);
      report.code = cell->written_at;
      differ_at(cell, OutcomeOtherValue, cell->said_at);
    }
    forgive(cell);
    cell->open = cell->written_at = 0;
    cell->said_at = 0;
  }
}

/* The local's address in this frame of the running thread, or 0 if the frame is another function's. */
static char *in_frame(const FramePlace *place, u64 depth) {
  u64 code = self->frames[depth].code;
  return code - place->code < place->code_bytes ? self->frames[depth].base + place->offset : 0;
}

/* Gives each of the thread's locals that has no address the outermost free place in its function's frames.
 * The script runs ahead of the C, so this is done again whenever a function is entered. */
static void place_locals(Object *object) {
  for (; object; object = object->next_live) {
    if (object->owner != self || object->base) continue;
    /* Older objects are further down the list, and belong to outer frames. */
    place_locals(object->next_live);
    for (u64 depth = 0; depth < self->depth && !object->base; depth++) {
      char *address = in_frame(&object->item->place, depth);
      Object *other = object_at(address);
      if (!other || other->base != address) object->base = address;
    }
    return;
  }
}

static char *allot_block(u64 size, int byte) {
  char *block = allot(size + 1);
  fill(block, byte, size);
  return block;
}

static void declare_object(void) {
  const ObjectItem *item = (const void *)cursor;
  const CellItem *cells = (const void *)((const CellName *)(item + 1) + item->guards);
  cursor = (const void *)(cells + item->cells);
  u64 bytes = sizeof(Object) + item->cells * sizeof(Cell);
  Object *object = allot(bytes);
  fill(object, 0, bytes);
  object->item = item;
  object->index = object_count;
  object->base = item->home == HomeClient ? allot_block(item->size, 0) : (char *)item->address;
  object->owner = item->home == HomeFrame ? self : 0;
  object->next_live = live;
  live = objects[object_count++] = object;
  for (u64 i = 0; i < item->cells; i++) {
    object->cells[i].object = object;
    object->cells[i].item = cells + i;
    object->cells[i].value = &cells[i].value;
    object->cells[i].set = cells[i].value.kind != ValueUnset;
  }
  /* Where the spec may hold values in another form, those that a global starts with are not compared. */
  if (item->address && !doubted) open_object(object);
}

/* A client stores in memory of its own. */
static void give(const WriteItem *gift) {
  Cell *cell = cell_named(&gift->name);
  u64 bytes[2];
  cell->value = &gift->value;
  cell->set = gift->value.kind != ValueUnset;
  if (cell->object->base && cell->item->kind == CellPlain && resolve(cell->value, bytes))
    copy(cell->object->base + cell->item->offset, bytes, cell->item->size);
}

/* A block keeps its address, which is never used again. A local's will be. */
static void end_object(Object *object) {
  static const Value unset;
  Object **link = &live;
  while (*link != object) link = &(*link)->next_live;
  *link = object->next_live;
  if (object->base) object->last_base = object->base;
  if (object->owner) object->base = 0;
  for (u64 i = 0; i < object->item->cells; i++) {
    forgive(object->cells + i);
    object->cells[i].value = &unset;
  }
}

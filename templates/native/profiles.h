/* The functions that a profile names and that have no stub of their own. These follow the script. */

/* The first cell of the semaphore that starts here, if one does. */
static Cell *counter_at(const char *address) {
  enum { LEAST_BYTES = 8 };
  for (const char *byte = address; byte < address + LEAST_BYTES; byte++)
    if (cell_at(byte) && cell_at(byte)->item->kind == CellCounter) return cell_at(byte);
  return 0;
}

/* Gives whether it succeeded. */
static int synchronise(char *object) {
  Cell *lock = lock_at(object), *counter = counter_at(object);
  if (lock && lock->writes) return initialise(object), 1;
  int is_next = expected && expected->first.kind == ValuePointer && holds(&object, sizeof object, &expected->first);
  if (counter && !is_next) {
    if (!owed && expected && expected->op == OpAwait) await();
    int changes = counter[0].writes || counter[1].writes;
    step_on(counter->object->base + counter->item->offset, 2 * counter->item->size, changes);
    return changes;
  }
  switch (is_next ? expected->op : OpCall) {
  case OpLock: case OpReadLock: case OpTryLock: case OpTryReadLock: return !acquire(expected->op, object);
  case OpUnlock: return release(object), 1;
  case OpDestroy: return destroy(object), 1;
  case OpSignal: case OpBroadcast: return perform(expected->op, object), 1;
  default: return 1;
  }
}

static char *create(void) {
  char *handle = allocate(upcoming()->op == OpAllocate ? expected->first.low : 0, 0);
  if (handle) step_on(handle, objects[object_count - 1]->item->size, 1);
  return handle;
}

static void read_clock(long *parts, long most, void *code) {
  for (int i = 0; i < 2; i++) {
    const ExpectItem *item = upcoming();
    if (item->op != OpCall) abandon();
    settle(), go_on();
    long value = item->slot->value.low;
    access(code, (char *)(parts + i), sizeof value, 1);
    parts[i] = i && value > most ? most : value;
  }
}

u64 bimap_stand_in(int does, char *object, char *other, long success, long failure, char *const *frame) {
  checkpoint(frame[1]), DOUBT();
  switch (does) {
  case DoesSynchronise: return synchronise(object) ? success : failure;
  case DoesWait: return wait_in_time(object, other) ? failure : success;
  case DoesCreate: return (u64)create();
  case DoesReadClock: read_clock((long *)object, failure, frame[1]); break;
  case DoesMalloc: return (u64)allocate((u64)object, JUNK);
  case DoesCalloc: return (u64)allocate((u64)object * (u64)other, 0);
  case DoesFree: release_block(object); break;
  case DoesAssert: stop(OpAssert); break;
  case DoesExit: stop(OpExit); break;
  }
  return success;
}

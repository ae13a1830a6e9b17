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
  /* A handle whose limit is 0 is a mutex, and the spec has only looked to see that. */
  if (lock && counter && lock->object == counter->object && counter == lock + 2 && !counter->value->low)
    forgive(counter), checkpoint((void *)self->code), counter = 0;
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

/* As `StandIn` in harness.rs has it. */
typedef struct { long does, object, other, value, timeout, manner, success, failure, busy; } Meaning;
typedef struct { const Meaning *meaning; char *const *registers, *const *stacked; } Request;

static char *argument(const Request *request, long position) {
  if (!position) return 0;
  return position <= REGISTER_ARGUMENTS ? request->registers[position - 1] : request->stacked[position - 1 - REGISTER_ARGUMENTS];
}

{% include "native/kernel.h" %}

u64 bimap_stand_in(const Meaning *meaning, char *const *registers, char *const *frame) {
  const Request request = {meaning, registers, frame + 2};
  char *object = argument(&request, meaning->object), *other = argument(&request, meaning->other);
  long success = meaning->success, failure = meaning->failure;
  if (meaning->timeout && !(int)(u64)argument(&request, meaning->timeout)) failure = meaning->busy;
  checkpoint(frame[1]), DOUBT();
  switch (meaning->does) {
  case DoesSynchronise: return synchronise(object) ? success : failure;
  case DoesWait: return wait_in_time(object, other) ? failure : success;
  case DoesCreate: return (u64)create();
  case DoesReadClock: read_clock((long *)object, failure, frame[1]); break;
  case DoesPut: case DoesGet: return (other ? use_queue(&request, object, other) : synchronise(object)) ? success : failure;
  case DoesPurge: purge(object); break;
  case DoesCount: case DoesRoom: return count_in(object, meaning->does == DoesRoom);
  case DoesStartThread: return start_task(&request, object, other);
  case DoesStartScheduler: case DoesEndThread: end_thread(0), run_thread(); break;
  case DoesJoinThread: join(upcoming()->first.low, 0, 0); break;
  case DoesCurrentThread: return TASK_HANDLES + pthread_self();
  case DoesGiveNotice: give_notice((u64)object - TASK_HANDLES); break;
  case DoesTakeNotice: return take_notice(&request);
  case DoesMalloc: return (u64)allocate((u64)object, JUNK);
  case DoesCalloc: return (u64)allocate((u64)object * (u64)other, 0);
  case DoesFree: release_block(object); break;
  case DoesAssert: stop(OpAssert); break;
  case DoesExit: stop(OpExit); break;
  }
  return success;
}

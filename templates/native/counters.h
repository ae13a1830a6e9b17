/* Semaphores, barriers and once. They keep their state in the user's object, and the script says who may pass. */
typedef struct { int limit, count, unused[2]; } Counter;
enum { SEMAPHORE_LIMIT = 0x7fffffff, EINVAL = 22, EOVERFLOW = 75, SERIAL_THREAD = -1 };

/* Makes the accesses of one of the spec's steps to the counter that starts here. */
static void step_on(const void *counter, u64 size, int writes) {
  checkpoint((void *)self->code), DOUBT();
  if (is_invalid(counter, size)) show(FaultMemory), abandon();
  Object *object = object_at(counter);
  if (!object) return;
  for (Cell *cell = cell_from(object, counter); cell < object->cells + object->item->cells; cell++) {
    if (object->base + cell->item->offset >= (char *)counter + size) break;
    if (!writes && !cell->set) show(FaultLock), show(FaultUninitialised);
    cell->set |= writes;
    owed -= cell->reads, cell->reads = 0;
    if (cell->writes) cell->writes--, owed--;
  }
}

static void use(const Counter *counter) {
  step_on(counter, sizeof *counter, 0);
  if (!counter->limit) show(FaultLock);
}

static void await(void) {
  checkpoint((void *)self->code), DOUBT();
  arrive(OpAwait, 0, 0);
  go_on();
}

static int start_counter(Counter *counter, int limit, int count) {
  step_on(counter, sizeof *counter, 1);
  counter->limit = limit, counter->count = count;
  return 0;
}

static int try_take(Counter *semaphore, int error) {
  use(semaphore);
  return semaphore->count > 0 ? (semaphore->count--, 0) : fail_with(error);
}

STUB int sem_init(Counter *semaphore, int shared, int count) { return ENTER(), start_counter(semaphore, SEMAPHORE_LIMIT, count); }
STUB int sem_destroy(Counter *semaphore) { return ENTER(), use(semaphore), semaphore->limit = 0; }
STUB int sem_wait(Counter *semaphore) { return ENTER(), await(), try_take(semaphore, EAGAIN); }
STUB int sem_trywait(Counter *semaphore) { return ENTER(), try_take(semaphore, EAGAIN); }
STUB int sem_timedwait(Counter *semaphore) { return ENTER(), try_take(semaphore, ETIMEDOUT); }
ALSO(sem_clockwait, sem_timedwait);

STUB int sem_post(Counter *semaphore) {
  ENTER(), use(semaphore);
  return semaphore->count < semaphore->limit ? (semaphore->count++, 0) : fail_with(EOVERFLOW);
}

STUB int sem_getvalue(Counter *semaphore, int *into) {
  int count = (ENTER(), use(semaphore), semaphore->count);
  return access(HERE, (char *)into, sizeof *into, 1), *into = count, 0;
}

STUB int pthread_barrier_init(Counter *barrier, void *attributes, int limit) {
  return ENTER(), limit > 0 ? start_counter(barrier, limit, 0) : EINVAL;
}

STUB int pthread_barrier_wait(Counter *barrier) {
  ENTER(), use(barrier);
  if (++barrier->count == barrier->limit) return barrier->count = 0, SERIAL_THREAD;
  return await(), use(barrier), 0;
}

/* It waits until the other threads have left. */
STUB int pthread_barrier_destroy(Counter *barrier) { return ENTER(), await(), use(barrier), barrier->limit = 0; }

STUB int pthread_once(char *has_run, void (*routine)(void)) {
  ENTER(), await(), step_on(has_run, 1, 0);
  if (*has_run) return 0;
  *has_run = 1;
  routine();
  return ENTER(), step_on(has_run, 1, 0), 0;
}
ALSO(call_once, pthread_once);

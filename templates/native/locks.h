/* Mutexes, read-write locks, spin locks and condition variables. */

static Cell *lock_at(const char *address) {
  Object *object = object_at(address);
  Cell *cell = object ? cell_from(object, address) : 0;
  return cell && cell < object->cells + object->item->cells && cell->item->kind == CellLock ? cell : 0;
}

/* The lock that a call is about to use. */
static Cell *usable(const char *address) {
  if (is_due(FaultMemory) && is_invalid(address, 1)) show(FaultMemory);
  Cell *lock = lock_at(address);
  if (lock && (!lock->set || lock->destroyed)) show(FaultLock);
  return lock;
}

static int times_out(void) {
  DOUBT();
  if (!expected || expected->op != OpTimeOut || owed) return 0;
  perform(OpTimeOut, 0);
  return 1;
}

static int acquire(u64 op, void *mutex) {
  Cell *lock = usable(mutex);
  if (lock && is_holding(lock) && (op == OpLock || op == OpReadLock)) show(FaultLock);
  int taken = arrive(op, mutex, 0)->answer;
  if (taken && lock) {
    if (self->held_count == MAX_HELD) abandon();
    self->held[self->held_count++] = lock;
    lock->holders++;
  }
  go_on();
  return taken ? 0 : EBUSY;
}

static int acquire_in_time(u64 op, u64 try_op, void *mutex) {
  if (times_out()) return ETIMEDOUT;
  return acquire(upcoming()->op == try_op ? try_op : op, mutex) ? ETIMEDOUT : 0;
}

static void let_go(void *mutex) {
  Cell *lock = usable(mutex);
  if (lock && !is_holding(lock)) show(FaultLock);
  for (u64 i = self->held_count; i--;) {
    if (self->held[i] != lock) continue;
    self->held[i] = self->held[--self->held_count];
    lock->holders--;
    return;
  }
}

static int release(void *mutex) { return let_go(mutex), perform(OpUnlock, mutex); }

static int wait_on(void *cond, void *mutex) {
  usable(cond), let_go(mutex);
  arrive(OpWait, cond, mutex);
  go_on();
  return acquire(OpLock, mutex);
}

static int wait_in_time(void *cond, void *mutex) { return DOUBT(), wait_on(cond, mutex), times_out() ? ETIMEDOUT : 0; }

static int initialise(void *address) {
  Cell *lock = lock_at(address);
  if (lock && lock->holders) show(FaultLock);
  touch(address, 1, 1);
  if (!stopping && lock && lock->writer != self->call) differ_at(lock, OutcomeHiddenInitialise, 0);
  return 0;
}

static int destroy(void *address) {
  Cell *lock = usable(address);
  if (lock && lock->holders) show(FaultLock);
  if (lock) lock->destroyed = 1;
  return perform(OpDestroy, address);
}

STUB int pthread_mutex_init(void *mutex, void *attributes) { return ENTER(), doubted |= !!attributes, initialise(mutex); }
STUB int pthread_mutex_lock(void *mutex) { return ENTER(), acquire(OpLock, mutex); }
STUB int pthread_mutex_trylock(void *mutex) { return ENTER(), acquire(OpTryLock, mutex); }
STUB int pthread_mutex_timedlock(void *mutex) { return ENTER(), acquire_in_time(OpLock, OpTryLock, mutex); }
STUB int pthread_mutex_unlock(void *mutex) { return ENTER(), release(mutex); }
STUB int pthread_mutex_destroy(void *mutex) { return ENTER(), destroy(mutex); }

STUB int pthread_cond_init(void *cond) { return ENTER(), initialise(cond); }
STUB int pthread_cond_wait(void *cond, void *mutex) { return ENTER(), wait_on(cond, mutex); }
STUB int pthread_cond_timedwait(void *cond, void *mutex) { return ENTER(), wait_in_time(cond, mutex); }
STUB int pthread_cond_signal(void *cond) { return ENTER(), usable(cond), perform(OpSignal, cond); }
STUB int pthread_cond_broadcast(void *cond) { return ENTER(), usable(cond), perform(OpBroadcast, cond); }
ALSO(pthread_cond_clockwait, pthread_cond_timedwait);
ALSO(pthread_cond_destroy, pthread_mutex_destroy);

STUB int pthread_rwlock_rdlock(void *lock) { return ENTER(), acquire(OpReadLock, lock); }
STUB int pthread_rwlock_tryrdlock(void *lock) { return ENTER(), acquire(OpTryReadLock, lock); }
STUB int pthread_rwlock_timedrdlock(void *lock) { return ENTER(), acquire_in_time(OpReadLock, OpTryReadLock, lock); }
ALSO(pthread_rwlock_init, pthread_cond_init);
ALSO(pthread_rwlock_wrlock, pthread_mutex_lock);
ALSO(pthread_rwlock_trywrlock, pthread_mutex_trylock);
ALSO(pthread_rwlock_timedwrlock, pthread_mutex_timedlock);
ALSO(pthread_rwlock_unlock, pthread_mutex_unlock);
ALSO(pthread_rwlock_destroy, pthread_mutex_destroy);

ALSO(pthread_spin_init, pthread_cond_init);
ALSO(pthread_spin_lock, pthread_mutex_lock);
ALSO(pthread_spin_trylock, pthread_mutex_trylock);
ALSO(pthread_spin_unlock, pthread_mutex_unlock);
ALSO(pthread_spin_destroy, pthread_mutex_destroy);

/* C11 has results of its own. */
enum { THRD_BUSY = 1, THRD_ERROR = 2, THRD_NOMEM = 3, THRD_TIMEDOUT = 4 };
static int as_c11(int error) { return !error ? 0 : error == EBUSY ? THRD_BUSY : error == ETIMEDOUT ? THRD_TIMEDOUT : THRD_ERROR; }

STUB int mtx_init(void *mutex) { return ENTER(), DOUBT(), initialise(mutex); }
STUB int mtx_trylock(void *mutex) { return ENTER(), as_c11(acquire(OpTryLock, mutex)); }
STUB int mtx_timedlock(void *mutex) { return ENTER(), as_c11(acquire_in_time(OpLock, OpTryLock, mutex)); }
STUB int cnd_timedwait(void *cond, void *mutex) { return ENTER(), as_c11(wait_in_time(cond, mutex)); }
ALSO(mtx_lock, pthread_mutex_lock);
ALSO(mtx_unlock, pthread_mutex_unlock);
ALSO(mtx_destroy, pthread_mutex_destroy);
ALSO(cnd_init, pthread_cond_init);
ALSO(cnd_wait, pthread_cond_wait);
ALSO(cnd_signal, pthread_cond_signal);
ALSO(cnd_broadcast, pthread_cond_broadcast);
ALSO(cnd_destroy, pthread_cond_destroy);

/* Stands in for a function whose meaning is not known here, such as one of a profile. It does what the spec does next
 * to a lock, if that is what its first argument is. */
void bimap_unknown(char *first, char *const *frame) {
  checkpoint(frame[1]), DOUBT();
  Cell *lock = lock_at(first);
  if (lock && lock->writes) initialise(first);
  if (!expected || owed || expected->first.kind != ValuePointer || !holds(&first, sizeof first, &expected->first)) return;
  u64 op = expected->op;
  if (op == OpLock || op == OpReadLock || op == OpTryLock || op == OpTryReadLock) acquire(op, first);
  if (op == OpUnlock) release(first);
  if (op == OpDestroy) destroy(first);
  if (op == OpSignal || op == OpBroadcast) perform(op, first);
}

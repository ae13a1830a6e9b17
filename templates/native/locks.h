/* Mutexes, read-write locks, spin locks and condition variables. */

static Cell *lock_at(const char *address) {
  Cell *cell = cell_at(address);
  return cell && cell->item->kind == CellLock ? cell : 0;
}

/* The lock that a call is about to use. */
static Cell *usable(const char *address) {
  if (is_due(FaultMemory) && is_invalid(address, 1)) show(FaultMemory);
  Cell *lock = lock_at(address);
  if (lock && (!lock->set || lock->destroyed)) show(FaultLock);
  return lock;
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

static int wait_in_time(void *cond, void *mutex) {
  wait_on(cond, mutex);
  if (!expected || expected->op != OpTimeOut) return 0;
  /* Unless nothing is owed, that is the time-out of a later call. */
  return owed ? 0 : (perform(OpTimeOut, 0), ETIMEDOUT);
}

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

/* As glibc lays it out, so that its static initialisers work. */
typedef struct { int unused, depth, unused_too[2], kind; } Mutex;
enum { RECURSIVE = 1, ERROR_CHECKING = 2 };

/* The spec keeps a mutex's kind in the byte after it, if the program has more kinds than one. */
static int has_kind(const Cell *lock) {
  return lock && lock + 1 < lock->object->cells + lock->object->item->cells && lock[1].item->kind == CellPrivate &&
         lock[1].item->offset == lock->item->offset + 1;
}

static int kind_of(Mutex *mutex) { return has_kind(lock_at((char *)mutex)) ? DOUBT(), mutex->kind : 0; }

static int initialise_mutex(Mutex *mutex, int kind) {
  initialise(mutex);
  if (has_kind(lock_at((char *)mutex))) mutex->kind = kind, mutex->depth = 0;
  return 0;
}

/* `busy` is what a try returns if it fails. */
static int lock_mutex(u64 op, Mutex *mutex, int busy) {
  int kind = is_holding(lock_at((char *)mutex)) ? kind_of(mutex) : 0;
  if (kind == RECURSIVE) return mutex->depth++, 0;
  if (kind == ERROR_CHECKING && busy != EBUSY) return EDEADLK;
  return acquire(op, mutex) ? busy : 0;
}

STUB int pthread_mutex_unlock(Mutex *mutex) {
  int kind = (ENTER(), kind_of(mutex));
  if (kind && !is_holding(lock_at((char *)mutex))) return EPERM;
  return kind && mutex->depth ? (mutex->depth--, 0) : release(mutex);
}

STUB int pthread_mutexattr_settype(int *attributes, int kind) { return *attributes = kind, 0; }
STUB int pthread_mutexattr_init(int *attributes) { return *attributes = 0; }
STUB int pthread_mutex_init(Mutex *mutex, int *kind) { return ENTER(), initialise_mutex(mutex, kind ? *kind : 0); }
STUB int pthread_mutex_lock(Mutex *mutex) { return ENTER(), lock_mutex(OpLock, mutex, 0); }
STUB int pthread_mutex_trylock(Mutex *mutex) { return ENTER(), lock_mutex(OpTryLock, mutex, EBUSY); }
STUB int pthread_mutex_timedlock(Mutex *mutex) { return ENTER(), lock_mutex(OpTryLock, mutex, ETIMEDOUT); }
STUB int pthread_mutex_destroy(void *mutex) { return ENTER(), destroy(mutex); }
ALSO(pthread_mutex_clocklock, pthread_mutex_timedlock);

STUB int pthread_cond_init(void *cond) { return ENTER(), initialise(cond); }
STUB int pthread_cond_wait(void *cond, void *mutex) { return ENTER(), wait_on(cond, mutex); }
STUB int pthread_cond_timedwait(void *cond, void *mutex) { return ENTER(), wait_in_time(cond, mutex); }
STUB int pthread_cond_signal(void *cond) { return ENTER(), usable(cond), perform(OpSignal, cond); }
STUB int pthread_cond_broadcast(void *cond) { return ENTER(), usable(cond), perform(OpBroadcast, cond); }
ALSO(pthread_cond_clockwait, pthread_cond_timedwait);
ALSO(pthread_cond_destroy, pthread_mutex_destroy);

STUB int pthread_rwlock_rdlock(void *lock) { return ENTER(), acquire(OpReadLock, lock); }
STUB int pthread_rwlock_tryrdlock(void *lock) { return ENTER(), acquire(OpTryReadLock, lock); }
STUB int pthread_rwlock_timedrdlock(void *lock) { return ENTER(), acquire(OpTryReadLock, lock) ? ETIMEDOUT : 0; }
ALSO(pthread_rwlock_clockrdlock, pthread_rwlock_timedrdlock);
ALSO(pthread_rwlock_clockwrlock, pthread_mutex_timedlock);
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
enum { THRD_BUSY = 1, THRD_NOMEM = 3, THRD_TIMEDOUT = 4 };
STUB int mtx_init(Mutex *mutex, int type) { return ENTER(), initialise_mutex(mutex, type & RECURSIVE); }
STUB int mtx_trylock(Mutex *mutex) { return ENTER(), lock_mutex(OpTryLock, mutex, THRD_BUSY); }
STUB int mtx_timedlock(Mutex *mutex) { return ENTER(), lock_mutex(OpTryLock, mutex, THRD_TIMEDOUT); }
STUB int cnd_timedwait(void *cond, void *mutex) { return ENTER(), wait_in_time(cond, mutex) ? THRD_TIMEDOUT : 0; }
ALSO(mtx_lock, pthread_mutex_lock);
ALSO(mtx_unlock, pthread_mutex_unlock);
ALSO(mtx_destroy, pthread_mutex_destroy);
ALSO(cnd_init, pthread_cond_init);
ALSO(cnd_wait, pthread_cond_wait);
ALSO(cnd_signal, pthread_cond_signal);
ALSO(cnd_broadcast, pthread_cond_broadcast);
ALSO(cnd_destroy, pthread_cond_destroy);

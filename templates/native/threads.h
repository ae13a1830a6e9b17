/* Starting and joining threads. */

static int spawn(u64 *handle, int detached, void *(*routine)(void *), void *argument) {
  void *code = (void *)self->code;
  if (fails()) return EAGAIN;
  const ExpectItem *item = arrive(OpSpawn, routine, argument);
  Thread *thread = launch(item, routine);
  thread->detached = detached;
  thread->passed[0] = argument;
  go_on();
  access(code, (char *)handle, sizeof *handle, 1);
  *handle = item->answer;
  return 0;
}

static int join(u64 handle, void *result, u64 size) {
  void *code = (void *)self->code;
  if (handle >= THREADS / 2 || !threads[handle] || threads[handle]->joined || threads[handle]->detached)
    show(FaultLock);
  arrive(OpJoin, (void *)handle, 0);
  threads[handle]->joined = 1;
  go_on();
  if (result) access(code, result, size, 1), copy(result, &threads[handle]->result, size);
  return 0;
}

STUB int pthread_attr_init(int *detached) { return *detached = 0; }
STUB int pthread_attr_setdetachstate(int *detached, int state) { return *detached = state, 0; }

STUB int pthread_create(u64 *handle, int *detached, void *(*routine)(void *), void *argument) {
  return ENTER(), spawn(handle, detached && *detached == 1, routine, argument);
}

STUB int thrd_create(u64 *handle, void *(*routine)(void *), void *argument) {
  return ENTER(), DOUBT(), spawn(handle, 0, routine, argument) ? THRD_NOMEM : 0;
}

STUB int pthread_join(u64 handle, void **result) { return ENTER(), join(handle, result, sizeof *result); }
STUB int thrd_join(u64 handle, int *result) { return ENTER(), join(handle, result, sizeof *result); }

STUB void pthread_exit(void *result) {
  ENTER();
  end_thread(result);
  /* A client may start another call. */
  run_thread();
}
ALSO(thrd_exit, pthread_exit);

STUB int pthread_detach(u64 handle) {
  Thread *thread = (ENTER(), handle < THREADS / 2 ? threads[handle] : 0);
  if (thread && thread->detached++) show(FaultLock);
  return 0;
}
ALSO(thrd_detach, pthread_detach);

STUB int sched_yield(void) { return 0; }
ALSO(pthread_yield, sched_yield);
ALSO(thrd_yield, sched_yield);

/* Clients count from the handle that the spec gives the main thread. */
STUB u64 pthread_self(void) {
  u64 slot = ((char *)self - stacks) / STACK_BYTES;
  return slot < THREADS / 2 ? slot : (1 << 20) + slot - THREADS / 2;
}
STUB int pthread_equal(u64 a, u64 b) { return a == b; }
ALSO(thrd_current, pthread_self);
ALSO(thrd_equal, pthread_equal);

STUB int pthread_key_create(unsigned *key, void (*destructor)(void *)) {
  if (ENTER(), keys == MAX_KEYS - 1) abandon();
  unsigned made = ++keys;
  destructors[made] = destructor;
  return access(HERE, (char *)key, sizeof *key, 1), *key = made, 0;
}

STUB int pthread_key_delete(unsigned key) { return destructors[key % MAX_KEYS] = 0, 0; }
STUB void *pthread_getspecific(unsigned key) { return self->specifics[key % MAX_KEYS]; }
STUB int pthread_setspecific(unsigned key, void *value) { return self->specifics[key % MAX_KEYS] = value, 0; }
ALSO(tss_create, pthread_key_create);
ALSO(tss_delete, pthread_key_delete);
ALSO(tss_get, pthread_getspecific);
ALSO(tss_set, pthread_setspecific);

/* Starting and joining threads. */

static int spawn(u64 *handle, void *(*routine)(void *), void *argument) {
  void *code = (void *)self->code;
  if (fails()) return EAGAIN;
  const ExpectItem *item = arrive(OpSpawn, routine, argument);
  Thread *thread = start_thread(item->answer);
  thread->call = item;
  thread->routine = routine;
  thread->argument = argument;
  go_on();
  access(code, (char *)handle, sizeof *handle, 1);
  *handle = item->answer;
  return 0;
}

static int join(u64 handle, void *result, u64 size) {
  void *code = (void *)self->code;
  if (handle >= THREADS / 2 || !threads[handle] || threads[handle]->joined) show(FaultLock);
  arrive(OpJoin, (void *)handle, 0);
  threads[handle]->joined = 1;
  go_on();
  if (result) access(code, result, size, 1), copy(result, &threads[handle]->result, size);
  return 0;
}

STUB int pthread_create(u64 *handle, void *attributes, void *(*routine)(void *), void *argument) {
  return ENTER(), spawn(handle, routine, argument);
}

STUB int thrd_create(u64 *handle, void *(*routine)(void *), void *argument) {
  return ENTER(), DOUBT(), spawn(handle, routine, argument) ? THRD_NOMEM : 0;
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

STUB int pthread_detach(void) { return 0; }
ALSO(thrd_detach, pthread_detach);
ALSO(pthread_yield, pthread_detach);
ALSO(sched_yield, pthread_detach);
ALSO(thrd_yield, pthread_detach);

STUB u64 pthread_self(void) { return DOUBT(), ((char *)self - stacks) / STACK_BYTES; }
STUB int pthread_equal(u64 a, u64 b) { return a == b; }
ALSO(thrd_current, pthread_self);
ALSO(thrd_equal, pthread_equal);

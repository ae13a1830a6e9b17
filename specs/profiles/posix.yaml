# POSIX threads and semaphores, with Linux's error numbers. On by default.
format: 1
keeps_bodies: true

types:
  pthread_mutex_t: mutex
  pthread_rwlock_t: lock
  pthread_spinlock_t: lock
  pthread_cond_t: condition
  sem_t: semaphore
  pthread_barrier_t: barrier
  pthread_once_t: once
  pthread_attr_t: attributes
  pthread_mutexattr_t: attributes
  pthread_condattr_t: attributes
  pthread_rwlockattr_t: attributes
  pthread_barrierattr_t: attributes

mutex_kinds:
  PTHREAD_MUTEX_RECURSIVE: recursive
  PTHREAD_MUTEX_RECURSIVE_NP: recursive
  PTHREAD_MUTEX_ERRORCHECK: error-checking
  PTHREAD_MUTEX_ERRORCHECK_NP: error-checking

functions:
  pthread_mutex_init: {does: initialise-lock, attributes: 2}
  pthread_rwlock_init pthread_spin_init: {does: initialise-lock}
  pthread_mutex_destroy pthread_rwlock_destroy pthread_spin_destroy: {does: destroy-lock}
  pthread_mutex_lock: {does: lock, misuse: 35}
  pthread_rwlock_wrlock pthread_spin_lock: {does: lock}
  pthread_mutex_trylock pthread_rwlock_trywrlock pthread_spin_trylock: {does: try-lock, failure: 16}
  pthread_mutex_timedlock pthread_mutex_clocklock: {does: try-lock, failure: 110, misuse: 35}
  pthread_rwlock_timedwrlock pthread_rwlock_clockwrlock: {does: try-lock, failure: 110}
  pthread_rwlock_rdlock: {does: read-lock}
  pthread_rwlock_tryrdlock: {does: try-read-lock, failure: 16}
  pthread_rwlock_timedrdlock pthread_rwlock_clockrdlock: {does: try-read-lock, failure: 110}
  pthread_mutex_unlock: {does: unlock, misuse: 1}
  pthread_rwlock_unlock pthread_spin_unlock: {does: unlock}

  pthread_cond_init: {does: initialise-condition}
  pthread_cond_destroy: {does: destroy-condition}
  pthread_cond_wait: {does: wait, mutex: 2}
  pthread_cond_timedwait pthread_cond_clockwait: {does: timed-wait, mutex: 2, failure: 110}
  pthread_cond_signal: {does: signal}
  pthread_cond_broadcast: {does: broadcast}

  sem_init: {does: initialise-semaphore, value: 3}
  sem_destroy pthread_barrier_destroy: {does: destroy-counter}
  sem_wait: {does: take}
  sem_trywait: {does: try-take, failure: -1, errno: 11}
  sem_timedwait sem_clockwait: {does: try-take, failure: -1, errno: 110}
  sem_post: {does: give, failure: -1, errno: 75}
  sem_getvalue: {does: count, result: 2}

  pthread_barrier_init: {does: initialise-barrier, limit: 3, failure: 22}
  pthread_barrier_wait: {does: arrive, last: -1}
  pthread_once: {does: once, start: 2}

  pthread_create: {does: start-thread, start: 3, argument: 4, attributes: 2, failure: 11}
  pthread_join: {does: join-thread, result: 2}
  pthread_exit: {does: end-thread}
  pthread_equal: {does: equal}
  pthread_self: {does: current-thread}
  pthread_detach: {does: detach}
  pthread_yield sched_yield pthread_setname_np pthread_sigmask pthread_testcancel: {does: nothing}
  pthread_setaffinity_np pthread_setschedparam: {does: nothing}
  pthread_setcancelstate pthread_setcanceltype: {does: nothing, result: 2}
  # What glibc's pthread_cleanup_push and pthread_cleanup_pop are made of.
  __pthread_register_cancel: {does: push-cleanup}
  __pthread_unregister_cancel: {does: pop-cleanup}

  pthread_key_create: {does: create-key, start: 2}
  pthread_key_delete: {does: delete-key}
  pthread_getspecific: {does: get-specific}
  pthread_setspecific: {does: set-specific, value: 2}

  pthread_mutexattr_init: {does: set-mutex-kind}
  pthread_mutexattr_settype: {does: set-mutex-kind, value: 2, recursive: [1], error_checking: [2]}
  pthread_mutexattr_destroy pthread_mutexattr_setpshared pthread_mutexattr_setprotocol: {does: nothing}
  pthread_condattr_init pthread_condattr_destroy pthread_condattr_setclock pthread_condattr_setpshared: {does: nothing}
  pthread_rwlockattr_init pthread_rwlockattr_destroy pthread_rwlockattr_setpshared: {does: nothing}
  pthread_barrierattr_init pthread_barrierattr_destroy pthread_barrierattr_setpshared: {does: nothing}
  pthread_attr_init: {does: set-detached}
  pthread_attr_setdetachstate: {does: set-detached, value: 2}
  pthread_attr_destroy pthread_attr_setscope: {does: nothing}
  pthread_attr_setstacksize pthread_attr_setguardsize pthread_attr_setinheritsched: {does: nothing}
  pthread_attr_setschedpolicy pthread_attr_setschedparam: {does: nothing}

  pthread_* sem_*: {does: unmodelled}

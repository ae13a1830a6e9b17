# Zephyr's kernel: threads, message queues, locks, semaphores, and critical sections on one core.
format: 1

# A spinlock needs no initialiser. This does not apply to a recursive mutex such as k_mutex.
assumes: [zeroed-mutexes-work, threads-outlive-main, priorities-are-ignored]

types:
  struct k_mutex: recursive-mutex
  struct k_spinlock: lock
  struct k_condvar: condition
  struct k_sem: semaphore
  struct k_msgq: queue
  struct k_thread: thread
  struct _static_thread_data: static-thread

functions:
  k_mutex_init: {does: initialise-lock}
  k_mutex_lock: {does: lock, timeout: 2, failure: -11, busy: -16}
  k_mutex_unlock: {does: unlock}
  k_spin_lock: {does: lock}
  k_spin_unlock: {does: unlock}

  k_condvar_init: {does: initialise-condition}
  k_condvar_wait: {does: wait, mutex: 2, timeout: 3, failure: -11}
  k_condvar_signal: {does: signal}
  # It returns how many it woke.
  k_condvar_broadcast: {does: broadcast, unknown_result: true}

  k_sem_init: {does: initialise-semaphore, value: 2, limit: 3, failure: -22}
  k_sem_take: {does: take, timeout: 2, failure: -11, busy: -16}
  k_sem_give: {does: give}
  k_sem_count_get: {does: count}

  k_msgq_init: {does: initialise-queue, size: 3, limit: 4}
  k_msgq_put: {does: put, item: 2, timeout: 3, failure: -11, busy: -35}
  k_msgq_get: {does: get, item: 2, timeout: 3, failure: -11, busy: -35}
  k_msgq_peek: {does: get, manner: peek, item: 2, failure: -35}
  k_msgq_num_used_get: {does: count}
  k_msgq_num_free_get: {does: room}

  k_thread_create: {does: start-thread, start: 4, argument: 5, more_arguments: 2, timeout: 10, returns_handle: true, failure: 0}
  k_thread_join: {does: join-thread, timeout: 2, failure: -11}
  k_thread_name_set k_thread_priority_set: {does: nothing}

  irq_lock arch_irq_lock: {does: begin-atomic}
  irq_unlock arch_irq_unlock: {does: end-atomic}
  k_sched_lock: {does: begin-atomic, tasks_only: true}
  k_sched_unlock: {does: end-atomic, tasks_only: true}

  k_malloc: {does: malloc}
  k_calloc: {does: calloc}
  k_free: {does: free}
  k_yield k_sleep k_msleep k_usleep k_busy_wait: {does: nothing}
  printk k_uptime_get k_uptime_get_32: {does: quiet}

  k_* z_impl_*: {does: unmodelled, keeps_body: true}

# C11 threads and atomics, with the values of glibc and musl, and the compilers' built-ins. On by default.
format: 1
keeps_bodies: true

types:
  mtx_t: mutex
  cnd_t: condition
  once_flag: once

mutex_kinds:
  mtx_recursive: recursive

functions:
  mtx_init: {does: initialise-lock, value: 2, recursive: [1, 3]}
  mtx_destroy: {does: destroy-lock}
  mtx_lock: {does: lock}
  mtx_trylock: {does: try-lock, failure: 1}
  mtx_timedlock: {does: try-lock, failure: 4}
  mtx_unlock: {does: unlock}
  cnd_init: {does: initialise-condition}
  cnd_destroy: {does: destroy-condition}
  cnd_wait: {does: wait, mutex: 2}
  cnd_timedwait: {does: timed-wait, mutex: 2, failure: 4}
  cnd_signal: {does: signal}
  cnd_broadcast: {does: broadcast}
  call_once: {does: once, start: 2}
  thrd_create: {does: start-thread, start: 2, argument: 3, failure: 3}
  thrd_join: {does: join-thread, result: 2}
  thrd_exit: {does: end-thread}
  thrd_equal: {does: equal}
  thrd_current: {does: current-thread}
  thrd_detach: {does: detach}
  thrd_yield thrd_sleep: {does: nothing}
  tss_create: {does: create-key, start: 2}
  tss_delete: {does: delete-key}
  tss_get: {does: get-specific}
  tss_set: {does: set-specific, value: 2}

  __c11_atomic_* __atomic_* __sync_*: {does: atomic-built-in}
  __builtin_expect __builtin_expect_with_probability __builtin_unpredictable: {does: identity}
  __builtin_trap: {does: end-process}
  __builtin_prefetch __builtin_ia32_pause __builtin_va_end __builtin_assume: {does: nothing}
  __builtin_popcount*: {does: count-ones}
  __builtin_clz __builtin_clzl __builtin_clzll: {does: leading-zeroes}
  __builtin_ctz __builtin_ctzl __builtin_ctzll: {does: trailing-zeroes}
  __builtin_bswap*: {does: swap-bytes}
  __builtin_va_start: {does: start-arguments}
  __builtin_va_copy: {does: copy-arguments}
  __builtin_add_overflow __builtin_sadd* __builtin_uadd*: {does: checked-add}
  __builtin_sub_overflow __builtin_ssub* __builtin_usub*: {does: checked-subtract}
  __builtin_mul_overflow __builtin_smul* __builtin_umul*: {does: checked-multiply}

  thrd_* mtx_* cnd_* tss_* atomic_* __c11_* __builtin_*: {does: unmodelled}
  __VERIFIER_assume __VERIFIER_atomic_* __VERIFIER_error __CPROVER_*: {does: unmodelled}

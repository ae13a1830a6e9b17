# The conventions of the SV-COMP benchmarks.
format: 1

assumes:
  - allocation-succeeds
  - leaks-are-allowed
  - unset-values-are-arbitrary
  - zeroed-mutexes-work
  - zeroed-conditions-work
  - atomics-are-sequential

functions:
  reach_error __VERIFIER_error: {does: assertion-failed}
  __VERIFIER_assert: {does: assert, keeps_body: true}
  __VERIFIER_assume assume_abort_if_not: {does: assume}
  __VERIFIER_atomic_begin: {does: begin-atomic}
  __VERIFIER_atomic_end: {does: end-atomic}
  __VERIFIER_atomic_*: {does: atomic-function}
  __VERIFIER_loop_bound: {does: nothing}

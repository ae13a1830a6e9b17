// assume: `start` is called once before any other function.
// assume: `start` is called only when `size > 5 && size < 3`.
// vacuous: `limit` shall never exceed 4.
// vacuous: deadlock, lost-wakeup, data-race, lock-misuse, divergence, overflow, division-by-zero, memory, uninitialized, assertion
// unknown: conformance
static int limit;
void start(int size) { limit = size; }
int get(void) { return limit; }

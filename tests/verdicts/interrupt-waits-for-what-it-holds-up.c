// assume: Calls are never concurrent.
// assume: `tick` is an interrupt handler.
// assume: Accesses to `busy` are atomic.
// violated: deadlock
static volatile int busy;

void tick(void) { while (busy) {} }
void work(void) { busy = 1; busy = 0; }

// assume: `tick` is an interrupt handler.
// assume: Accesses to `done` are atomic.
// violated: deadlock
static volatile int done, other;

void tick(void) { other = !other; if (other > 1) done = 0; }
int main(void) { while (!done) {} return 0; }

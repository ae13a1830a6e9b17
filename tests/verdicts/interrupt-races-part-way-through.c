// assume: Calls are never concurrent.
// assume: `slow` is an interrupt handler of priority 1.
// assume: `fast` is an interrupt handler of priority 2.
// assume: Accesses to `stage` are atomic.
// violated: data-race
static int stage, seen, last;

void slow(void) { stage = 1; stage = 2; last = 1; stage = 0; }
void fast(void) { seen = stage; }
int get(void) { return last; }

// assume: `tick` is an interrupt handler.
// assume: Accesses to `ticks` are atomic.
// violated: assertion
#include <assert.h>
static int ticks;

void tick(void) { ticks = 1; }
int main(void) { assert(ticks == 0); for (;;) {} }

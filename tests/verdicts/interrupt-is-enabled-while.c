// assume: Only one thread calls `reset`.
// assume: `tick` is an interrupt handler, enabled while `running`.
// holds: data-race, assertion
#include <assert.h>
static int running, low, high;

void tick(void) { assert(low == high); low = high = !low; }
void reset(void) { running = 0; low = 0; high = 0; running = 1; }

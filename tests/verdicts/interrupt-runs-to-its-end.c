// assume: Calls are never concurrent.
// assume: `first` and `second` are interrupt handlers.
// assume: Accesses to `busy` are atomic.
// proved: assertion, data-race
#include <assert.h>
extern int more(void);
static int busy, depth;

void first(void)
{
    assert(depth == 0);
    busy = depth = 1;
    while (more()) {}
    busy = depth = 0;
}

void second(void) { assert(depth == 0); }
void look(void) { assert(!busy); }

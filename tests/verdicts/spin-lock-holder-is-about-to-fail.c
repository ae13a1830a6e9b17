// The failure ends the run, so nobody spins for ever.
// violated: assertion
#include <assert.h>
#include <stdatomic.h>

static atomic_int taken, level;

void raise_level(void)
{
    while (atomic_exchange(&taken, 1))
        ;
    level = 2;
    assert(level != 2);
    taken = 0;
}

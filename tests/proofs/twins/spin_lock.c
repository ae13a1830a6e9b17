// A flag that is tested and set lets in one thread, however many there are.
// proves: data-race, assertion, deadlock, divergence
// fault: while (atomic_exchange(&taken, 1)) => while (atomic_exchange(&taken, 0))
// fault: high = low; => atomic_store(&taken, 0); high = low;
#include <assert.h>
#include <stdatomic.h>

static atomic_int taken;
static unsigned low, high;

void advance(void)
{
    while (atomic_exchange(&taken, 1)) {
    }
    assert(low == high);
    low++;
    high = low;
    atomic_store(&taken, 0);
}

// Nothing ever clears the flag, so the second call retries for ever.
// violated: divergence
// holds: deadlock
#include <stdatomic.h>

static _Atomic _Bool is_taken;

void take(void) {
    unsigned char tries = 0;
    _Bool expected;
    do {
        expected = 0;
        tries++;
    } while (!atomic_compare_exchange_strong(&is_taken, &expected, 1));
}

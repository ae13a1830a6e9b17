// The counter has too many values to search, and no measure falls on each round.
// proved: deadlock, divergence
#include <stdatomic.h>

static _Atomic unsigned highest;

void note(unsigned value) {
    unsigned seen = atomic_load(&highest);
    while (value > seen && !atomic_compare_exchange_weak(&highest, &seen, value)) {}
}

// proved: When `used == 0`, `is_taken` shall return 0.
// broken: used++; => used += slot != 3000;
// assume: Calls are never concurrent.
#include <stdbool.h>

static bool taken[4096];
static int used;

void take(unsigned slot) {
    if (slot >= 4096 || taken[slot]) return;
    taken[slot] = true;
    used++;
}

void give(unsigned slot) {
    if (slot >= 4096 || !taken[slot]) return;
    taken[slot] = false;
    used--;
}

bool is_taken(unsigned slot) { return slot < 4096 && taken[slot]; }

// assume: Calls are never concurrent.
// proved: `clear` shall ensure `forall i in 0..4: marks[i] == 0`.
// proved: `mark` shall ensure `forall i in 0..last: i != slot ==> marks[i] == old(marks[i])`.
// proved: `sum(i in 0..last: marks[i])` shall never exceed 3.
// proved: `forall i in 0..last: exists j in i..4: marks[j] > 0` shall always hold.
// violated: `mark` shall ensure `forall i in 0..4: marks[i] == old(marks[i])`.
// violated: `forall i in 0..5: marks[i] >= 0` shall always hold.
// violated: `!(exists i in 0..last + 2: marks[i] > 1)` shall always hold.
// violated: `sum(i in 0..4: marks[i])` shall never decrease.
#include <stdbool.h>

static bool marks[4];
static unsigned last;

void mark(unsigned slot) {
    if (slot >= 4) return;
    marks[slot] = true;
    last = slot;
}

void clear(void) {
    for (int i = 0; i < 4; i++) marks[i] = false;
    last = 0;
}

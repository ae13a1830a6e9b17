// assume: Calls are never concurrent.
// violated: `forall i in 0..size: cells[i] == 0` shall always hold.
// violated: `sum(i in 0..size: cells[i])` shall never increase.
// violated: `exists i in 0..3: cells[i] == 1` shall never hold.
// holds: `forall i in 0..size: cells[i] <= 1` shall always hold.
#include <stdlib.h>

static unsigned char *cells;
static unsigned size;

void init(void) {
    cells = calloc(size = 3, 1);
    if (!cells) abort();
}

void set_last(void) { cells[2] = 1; }

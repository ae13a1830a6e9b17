// assume: At most 2 threads call `visit` at a time.
// assume: Allocation never fails.
// holds: `inside` shall never exceed 2.
// violated: `inside` shall never exceed 1.
#include <stdatomic.h>
#include <stdlib.h>

static atomic_int inside;

void visit(void) { inside++; inside--; }

void scratch(void) { int *cell = malloc(sizeof *cell); *cell = 1; free(cell); }

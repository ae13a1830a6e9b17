// bounded: left_out.c:7: `grow` calls `realloc`, which may fail, so it was left out
#include <stdlib.h>

static int ticks;

void tick(void) { ticks = 1; }
void grow(void) { int *cell = realloc(NULL, sizeof *cell); free(cell); }

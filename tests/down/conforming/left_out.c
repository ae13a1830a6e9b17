// bounded: left_out.c:7: `grab` calls `malloc`, which may fail, so it was left out
#include <stdlib.h>

static int ticks;

void tick(void) { ticks = 1; }
void grab(void) { int *cell = malloc(sizeof *cell); free(cell); }

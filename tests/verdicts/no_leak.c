// assume: Calls are never concurrent.
// holds: memory
#include <stdlib.h>
static int *kept;
void keep(int value) { int *fresh = malloc(sizeof *fresh); if (fresh) { *fresh = value; free(kept); kept = fresh; } }

// assume: Calls are never concurrent.
// violated: memory
#include <stdlib.h>
static int *kept;
void keep(int value) { int *fresh = malloc(sizeof *fresh); if (fresh) { *fresh = value; kept = fresh; } }

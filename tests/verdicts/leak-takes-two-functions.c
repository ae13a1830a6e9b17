// Neither function uses what the other does, yet only both together lose the block.
// assume: Calls are never concurrent.
// violated: memory
#include <stdlib.h>
static int *first, *second;
void init(void) { first = second = malloc(sizeof *first); }
void drop_first(void) { first = NULL; }
void drop_second(void) { second = NULL; }

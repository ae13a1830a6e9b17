// A free changes what a rule reads, with no write. Within an update, that is not judged.
// assume: Calls are never concurrent.
// violated: `kept == NULL || *kept == 0` shall always hold.
// holds: `cleared == NULL || *cleared == 0` shall always hold.
// violated: determinism
#include <stdlib.h>
int coin(void);
static int *kept, *cleared, is_gone;
void init(void) { kept = calloc(1, sizeof *kept); cleared = calloc(1, sizeof *cleared); }
void drop(void) { if (!is_gone) free(kept); is_gone = 1; }
void clear(void) { free(cleared); cleared = NULL; }
// What a call leaves in its client's memory is a result.
void toss(int *side) { *side = coin() != 0; }

// assume: Calls are never concurrent.
// violated: `box_destroy` shall free everything.
// violated: memory
#include <stdlib.h>

struct box { char *item; };

struct box *box_create(void) { return calloc(1, sizeof(struct box)); }
void box_fill(struct box *box) { if (!box->item) box->item = malloc(1); }
void box_destroy(struct box *box) { free(box); }

// holds: memory
#include <stdlib.h>

struct box { int value; };

struct box *box_new(void) { return calloc(1, sizeof(struct box)); }
int box_get(const struct box *b) { return b->value; }

void box_delete(struct box **b) {
    free(*b);
    *b = NULL;
}

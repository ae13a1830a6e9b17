// assume: Calls are never concurrent.
// violated: memory
#include <stdlib.h>

struct box { int *content; };

int box_open(struct box **out) {
    struct box *b = malloc(sizeof *b);
    if (!b) return -1;
    b->content = calloc(1, sizeof(int));
    if (!b->content) { free(b); return -1; }
    *out = b;
    return 0;
}

int box_peek(struct box *b) { return *b->content; }
void box_free(struct box *b) { free(b->content); }

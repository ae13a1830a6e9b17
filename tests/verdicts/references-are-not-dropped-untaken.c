// unknown: memory
// All else is unknown.
#include <stdatomic.h>
#include <stdlib.h>

struct box { atomic_uchar users; char *text; };

struct box *box_new(void) {
    struct box *b = malloc(sizeof *b);
    if (!b || !(b->text = calloc(1, 1))) abort();
    b->users = 1;
    return b;
}

void box_retain(struct box *b) { atomic_fetch_add(&b->users, 1); }
char box_first(const struct box *b) { return *b->text; }

void box_release(struct box *b) {
    if (--b->users) return;
    free(b->text);
    free(b);
}

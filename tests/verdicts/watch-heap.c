// assume: Calls are never concurrent.
// holds: If no error occurs, `box_create` shall return a new object.
// holds: `box_clear` shall free `box->item`.
// holds: `box_destroy` shall free `box` and `box->item`.
// holds: `box_destroy` shall free everything.
// holds: If `box` is NULL, `box_clear` shall return.
// holds: If `box` is NULL or `box->item` is NULL, `box_set` shall change nothing.
// violated: If `box` is NULL or `box->item` is NULL, `box_set` shall return -1.
// violated: If `self` is NULL, `box_set` shall return -1.
// violated: `box_set` shall free `box->item`.
// violated: `box_set` shall change nothing.
// violated: `box_clear` shall change nothing.
// violated: `box_item` shall return a new object.
// unread: `box_clear` shall free everything.
// unread: `box_destroy` shall free all memory used by `box->item`.
#include <stdlib.h>

struct box { char *item; };

struct box *box_create(void) {
    struct box *box = malloc(sizeof *box);
    if (!box) return NULL;
    box->item = calloc(1, 1);
    return box;
}

int box_set(struct box *box, char value) {
    if (!box) return 0;
    if (!box->item) return -1;
    *box->item = value;
    return 0;
}

char *box_item(struct box *self) { return self->item; }

void box_clear(struct box *box) {
    if (!box) return;
    free(box->item);
    box->item = NULL;
}

void box_destroy(struct box *box) {
    free(box->item);
    free(box);
}

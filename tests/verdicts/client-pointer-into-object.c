// assume: Calls are never concurrent.
// holds: If `at` is NULL, `row_index` shall return -1.
// holds: `row_index` shall return a value less than 3.
// violated: `row_index` shall return a value less than 2.
#include <stdlib.h>

struct row { char *cells; };

struct row *row_create(void) {
    struct row *row = malloc(sizeof *row);
    if (row && !(row->cells = calloc(3, 1))) { free(row); return NULL; }
    return row;
}

long row_index(struct row *row, const void *at) {
    if (!at) return -1;
    long index = (const char *)at - row->cells;
    return index < 3 ? index : -1;
}

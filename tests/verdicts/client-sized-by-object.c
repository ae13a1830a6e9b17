// assume: Calls are never concurrent.
// holds: `pack` shall return a value that is at most 8.
// holds: If `at` is not NULL, `distance` shall return `(const char *)at - box->bytes`.
#include <stdlib.h>
#include <string.h>

struct box { size_t width; char *bytes; };

struct box *box_create(unsigned char width) {
    struct box *box = width ? malloc(sizeof *box) : NULL;
    if (box && !(box->bytes = malloc(8))) { free(box); return NULL; }
    if (box) box->width = width;
    return box;
}

size_t pack(struct box *box, const void *items, size_t count) {
    size_t size = count * box->width;
    if (size > 8) return 0;
    memcpy(box->bytes, items, size);
    return size;
}

long distance(struct box *box, const void *at) { return at ? (const char *)at - box->bytes : -1; }

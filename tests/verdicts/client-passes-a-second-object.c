// options: --calls 2
// assume: Calls are never concurrent.
// violated: `a->size` shall never decrease.
#include <stdlib.h>

struct buffer { unsigned char size; };

struct buffer *buffer_create(unsigned char size)
{
    struct buffer *made = malloc(sizeof *made);
    if (made) made->size = size;
    return made;
}

void buffer_append(struct buffer *a, const struct buffer *b) { a->size += b->size; }
void buffer_destroy(struct buffer *a) { free(a); }

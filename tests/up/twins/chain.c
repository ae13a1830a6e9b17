// clients: 1
// reached: cut_short
// reached if BROKEN: bad_memory cut_short
/* The chain outgrows its pool, which is no fault. A node that is handed out is the client's, but not one that is dropped. */
#include <stdlib.h>

struct link {
    struct link *next;
};

static struct link *top;

void grow(void)
{
    struct link *link = malloc(sizeof *link);
    if (link != NULL) {
        link->next = top;
        top = link;
    }
}

void *shrink(void)
{
    struct link *link = top;
    if (link == NULL)
        return NULL;
#ifdef BROKEN
    top = NULL;
    free(link);
    return NULL;
#else
    top = link->next;
    link->next = NULL;
    return link;
#endif
}

// options: --calls 4
// assume: Calls are never concurrent.
// assume: Allocation never fails.
// violated: memory
#include <stdlib.h>

struct item { struct item *next; };
struct list { struct item *head, *tail; };

struct list *list_create(void) { return calloc(1, sizeof(struct list)); }

struct item *list_add(struct list *list)
{
    struct item *item = calloc(1, sizeof *item);
    *(list->head ? &list->tail->next : &list->head) = item;
    return list->tail = item;
}

/* The tail is left dangling. */
void list_remove(struct list *list, struct item *item)
{
    struct item **link = &list->head;
    while (*link != item)
        link = &(*link)->next;
    *link = item->next;
    free(item);
}

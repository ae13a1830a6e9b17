// clients: 1
// calls: 3
// reached:
// reached if BROKEN: bad_memory
/* A list of opaque payloads. The broken twin keeps a tail that it has freed, whose block must not be used again. */
#include <stdlib.h>

struct node {
    void *payload;
    struct node *next;
};

static struct node *head, *tail;

void append(void *payload)
{
    struct node *node = malloc(sizeof *node);
    if (node == NULL)
        return;
    *node = (struct node){payload, NULL};
    *(tail ? &tail->next : &head) = node;
    tail = node;
}

void *take_first(void)
{
    struct node *node = head;
    if (node == NULL)
        return NULL;
    void *payload = node->payload;
    head = node->next;
#ifndef BROKEN
    if (head == NULL)
        tail = NULL;
#endif
    free(node);
    return payload;
}

// assume: Calls are never concurrent.
// proved: `list(head, next)` shall always hold.
// proved: `length(head, next) == count` shall always hold.
// proved: While `count` is positive, `reaches(head, tail, next)` shall hold.
// violated: `length(head, next)` shall never exceed 2.
// violated: While `count` is positive, `reaches(tail, head, next)` shall hold.
// violated: `list(ring, next)` shall always hold.
#include <stdlib.h>

static struct node { struct node *next; } *head, *tail, *ring, spare;
static int count;

void push(void) {
    struct node *node = count < 3 ? malloc(sizeof *node) : NULL;
    if (!node) return;
    node->next = head;
    head = node;
    if (count++ == 0) tail = node;
}

void tie(void) { ring = spare.next = &spare; }

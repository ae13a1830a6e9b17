// violated: assertion
#include <assert.h>

struct node { void *next, *previous; };

static int target;

void link_up(_Bool is_tight)
{
    void *pool[4];
    struct node *a = (struct node *)pool, *b = (struct node *)(pool + 2 - is_tight);
    a->previous = &target;
    b->next = 0;
    assert(a->previous);
}

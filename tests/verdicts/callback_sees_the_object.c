// A callback may be shown the library's own object.
// holds: `b->count` shall never exceed 1.
#include <pthread.h>

struct box { pthread_mutex_t lock; int count; void (*changed)(struct box *); };

void box_init(struct box *b, void (*changed)(struct box *)) {
    pthread_mutex_init(&b->lock, 0);
    b->count = 0;
    b->changed = changed;
}

void box_flip(struct box *b) {
    pthread_mutex_lock(&b->lock);
    b->count = !b->count;
    b->changed(b);
    pthread_mutex_unlock(&b->lock);
}

// holds: `c->value` shall never exceed `c->limit`.
// holds: When `c` is NULL, `counter_step` shall return -1.
// violated: When `c` is NULL, `counter_step` shall return 0.
// holds: `counter_read` shall set `*out` to `c->value`.
// violated: `counter_read` shall leave `*out` unchanged.
#include <pthread.h>
#include <stddef.h>

struct counter { pthread_mutex_t lock; unsigned value, limit; };

void counter_init(struct counter *c) { pthread_mutex_init(&c->lock, NULL); c->value = 0; c->limit = 2; }

int counter_step(struct counter *c) {
    if (c == NULL) return -1;
    pthread_mutex_lock(&c->lock);
    if (c->value < c->limit) c->value++;
    pthread_mutex_unlock(&c->lock);
    return 0;
}

void counter_read(struct counter *c, unsigned *out) {
    pthread_mutex_lock(&c->lock);
    if (out) *out = c->value;
    pthread_mutex_unlock(&c->lock);
}

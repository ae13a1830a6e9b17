// holds: lock-misuse, memory
#include <pthread.h>
#include <stdlib.h>

struct channel { pthread_mutex_t lock; char *last; };

int channel_open(struct channel *c) {
    if (!(c->last = malloc(1))) return -1;
    pthread_mutex_init(&c->lock, NULL);
    return 0;
}

void channel_clear(struct channel *c) {
    pthread_mutex_lock(&c->lock);
    *c->last = 0;
    pthread_mutex_unlock(&c->lock);
}

void channel_close(struct channel *c) {
    pthread_mutex_destroy(&c->lock);
    free(c->last);
}

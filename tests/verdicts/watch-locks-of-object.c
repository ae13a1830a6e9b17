// holds: `gate->open` shall be accessed only while `gate->lock` is held.
// violated: `gate->name` shall be accessed only while `gate->lock` is held.
#include <pthread.h>
#include <stdlib.h>

struct gate { pthread_mutex_t lock; _Bool open; char name; };

struct gate *gate_create(void) {
    struct gate *gate = calloc(1, sizeof *gate);
    if (gate) pthread_mutex_init(&gate->lock, NULL);
    return gate;
}

char gate_flip(struct gate *gate) {
    pthread_mutex_lock(&gate->lock);
    gate->open = !gate->open;
    pthread_mutex_unlock(&gate->lock);
    return gate->name;
}

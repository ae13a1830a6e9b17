#include <assert.h>
#include <pthread.h>
#include <stdlib.h>

struct totals {
    unsigned puts;
};

struct ring {
    pthread_mutex_t lock;
    struct totals *totals;
    int *slots;
    size_t size, head, count;
};

struct ring *ring_create(size_t size) {
    struct ring *ring = malloc(sizeof *ring);
    if (!ring) return NULL;
    ring->slots = calloc(size, sizeof *ring->slots);
    ring->totals = calloc(1, sizeof *ring->totals);
    if (!ring->slots || !ring->totals) {
        free(ring->totals); /* failed */
        free(ring->slots);
        free(ring);
        return NULL;
    }
    pthread_mutex_init(&ring->lock, NULL);
    ring->size = size;
    ring->head = 0;
    ring->count = 0;
    return ring;
}

int ring_put(struct ring *ring, int item) {
    pthread_mutex_lock(&ring->lock);
    int has_room = ring->count < ring->size;
    if (has_room) {
        ring->slots[(ring->head + ring->count) % ring->size] = item;
        ring->count++;
        ring->totals->puts++;
    }
    pthread_mutex_unlock(&ring->lock);
    return has_room;
}

int ring_get(struct ring *ring, int *out) {
    int *copy = malloc(sizeof *copy);
    if (!copy) return 0;
    pthread_mutex_lock(&ring->lock);
    int has_item = ring->count > 0;
    if (has_item) {
        *copy = ring->slots[ring->head];
        if (++ring->head == ring->size) ring->head = 0;
        ring->count--;
    }
    assert(ring->count <= ring->size);
    pthread_mutex_unlock(&ring->lock);
    if (has_item) *out = *copy;
    free(copy);
    return has_item;
}

void ring_destroy(struct ring *ring) {
    pthread_mutex_destroy(&ring->lock);
    free(ring->totals); /* ended */
    free(ring->slots);
    free(ring);
}

// proved: uninitialized
// broken: ring->items[ring->tail] = item; => if (ring->tail != 500) ring->items[ring->tail] = item;
// assume: Calls are never concurrent.
// assume: `ring_create` is called only when `size >= 1 && size <= 100000`.
#include <stdlib.h>

struct ring { int *items; unsigned size, head, tail, count; };

struct ring *ring_create(unsigned size) {
    struct ring *ring = calloc(1, sizeof *ring);
    if (!ring) abort();
    ring->items = malloc(size * sizeof(int));
    if (!ring->items) abort();
    ring->size = size;
    return ring;
}

void ring_put(struct ring *ring, int item) {
    if (ring->count == ring->size) return;
    ring->items[ring->tail] = item;
    ring->tail = (ring->tail + 1) % ring->size;
    ring->count++;
}

int ring_get(struct ring *ring) {
    if (ring->count == 0) return 0;
    int is_odd = ring->items[ring->head] & 1;
    ring->head = (ring->head + 1) % ring->size;
    ring->count--;
    return is_odd;
}

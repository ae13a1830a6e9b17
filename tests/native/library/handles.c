#include <pthread.h>
#include <stdlib.h>

struct ring { pthread_mutex_t lock; unsigned count; void *items[2]; int (*notify)(unsigned); };

struct ring *ring_new(int (*notify)(unsigned)) {
  struct ring *ring = calloc(1, sizeof *ring);
  if (!ring) return NULL;
  pthread_mutex_init(&ring->lock, NULL);
  ring->notify = notify;
  return ring;
}

void ring_free(struct ring *ring) {
  pthread_mutex_destroy(&ring->lock);
  free(ring);
}

int ring_put(struct ring *ring, void *item) {
  pthread_mutex_lock(&ring->lock);
  int fits = ring->count < 2;
  if (fits) ring->items[ring->count++] = item;
  pthread_mutex_unlock(&ring->lock);
  return fits ? ring->notify(1) : -1;
}

int ring_take(struct ring *ring, void **out) {
  if (!out) return -2;
  pthread_mutex_lock(&ring->lock);
  int has_one = ring->count > 0;
  if (has_one) *out = ring->items[--ring->count];
  pthread_mutex_unlock(&ring->lock);
  return has_one;
}

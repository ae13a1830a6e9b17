#include <pthread.h>
#include <stddef.h>

struct tally { pthread_mutex_t lock; unsigned sum; };

void tally_init(struct tally *tally) {
  pthread_mutex_init(&tally->lock, NULL);
  tally->sum = 0;
}

void tally_add(struct tally *tally, const unsigned char *bytes, size_t length) {
  pthread_mutex_lock(&tally->lock);
  for (size_t i = 0; i < length; i++) tally->sum += bytes[i];
  pthread_mutex_unlock(&tally->lock);
}

void tally_swap(struct tally *tally, unsigned *value) {
  pthread_mutex_lock(&tally->lock);
  unsigned old = tally->sum;
  tally->sum = *value;
  pthread_mutex_unlock(&tally->lock);
  *value = old;
}

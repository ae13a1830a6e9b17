#include <pthread.h>

static pthread_mutex_t a = PTHREAD_MUTEX_INITIALIZER, b = PTHREAD_MUTEX_INITIALIZER;
static int total;

void forward(void) {
  pthread_mutex_lock(&a);
  pthread_mutex_lock(&b);
  total ^= 1;
  pthread_mutex_unlock(&b);
  pthread_mutex_unlock(&a);
}

void backward(void) {
  pthread_mutex_lock(&b);
  pthread_mutex_lock(&a);
  total ^= 2;
  pthread_mutex_unlock(&a);
  pthread_mutex_unlock(&b);
}

unsigned count_down(unsigned n) {
  while (n == 3) {}
  unsigned steps = 0;
  while (n--) steps += 2;
  return steps;
}

int misbehave(int how) {
  int unset, *nowhere = 0;
  if (how == 1) return unset + 1;
  if (how == 2) *nowhere = 1;
  if (how == 3) pthread_mutex_unlock(&a);
  if (how == 4) pthread_mutex_lock(&a);
  if (how == 5) __asm__ volatile("ud2");
  return total;
}

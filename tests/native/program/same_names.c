#include <pthread.h>

static void *bump(void *argument) {
  int *value = argument;
  *value += 1;
  return NULL;
}

static int nested(int depth) {
  int value = depth;
  pthread_t thread;
  pthread_create(&thread, NULL, bump, &value);
  int inner = depth ? nested(depth - 1) : value;
  pthread_join(thread, NULL);
  return inner + value;
}

int main(void) {
  int value = nested(1);
  pthread_t thread;
  pthread_create(&thread, NULL, bump, &value);
  value++;
  pthread_join(thread, NULL);
  return value;
}

#include <threads.h>

static mtx_t lock;
static cnd_t changed;
static int total;

static int work(void *unused) {
  mtx_lock(&lock);
  int seen = ++total;
  cnd_signal(&changed);
  mtx_unlock(&lock);
  return seen - 2;
}

int main(void) {
  thrd_t thread;
  int result;
  mtx_init(&lock, mtx_plain);
  cnd_init(&changed);
  thrd_create(&thread, work, 0);
  if (mtx_trylock(&lock) == thrd_busy) mtx_lock(&lock);
  while (!total) cnd_wait(&changed, &lock);
  mtx_unlock(&lock);
  thrd_join(thread, &result);
  return result;
}

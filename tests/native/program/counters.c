#include <pthread.h>
#include <semaphore.h>

static sem_t slots, done;
static pthread_barrier_t start;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static int level, leaders, early;

static void set_up(void) { level = 10; }

static void *work(void *unused) {
  pthread_once(&once, set_up);
  if (pthread_barrier_wait(&start) == PTHREAD_BARRIER_SERIAL_THREAD) leaders++;
  sem_wait(&slots);
  level++;
  sem_post(&slots);
  sem_post(&done);
  return unused;
}

int main(void) {
  pthread_t threads[2];
  sem_init(&slots, 0, 1);
  sem_init(&done, 0, 0);
  pthread_barrier_init(&start, NULL, 2);
  for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, work, NULL);
  if (sem_trywait(&done) == 0) early = 1;
  else sem_wait(&done);
  for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
  int left;
  sem_getvalue(&done, &left);
  sem_destroy(&done);
  pthread_barrier_destroy(&start);
  return level + left;
}

#include <pthread.h>
#include <stdlib.h>

struct job { pthread_mutex_t *lock; int *sum; int share; };
static pthread_t threads[2];

static void *work(void *argument) {
  struct job *job = argument;
  pthread_mutex_lock(job->lock);
  *job->sum += job->share;
  pthread_mutex_unlock(job->lock);
  job->share = *job->sum;
  if (job->share == 2) pthread_exit(job->sum);
  return job;
}

static int run(int base) {
  pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  int sum = base;
  struct job jobs[2];
  void *result;
  for (int i = 0; i < 2; i++) {
    jobs[i] = (struct job){&lock, &sum, i + 1};
    pthread_create(&threads[i], NULL, work, &jobs[i]);
  }
  for (int i = 0; i < 2; i++) pthread_join(threads[i], &result);
  return result == &sum ? jobs[0].share : sum;
}

int main(int argc, char **argv) {
  int total = run(0);
  if (total == 1) exit(3);
  return total + run(10);
}

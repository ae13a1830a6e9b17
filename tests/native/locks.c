#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>

static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;
static pthread_mutex_t nested = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP, checked;
static pthread_spinlock_t spin;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static unsigned entry, total, ticks, ready;

void locks_init(void) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
  pthread_mutex_init(&checked, &attributes);
  pthread_spin_init(&spin, 0);
}

unsigned look(void) {
  pthread_rwlock_rdlock(&table);
  unsigned found = entry;
  pthread_rwlock_unlock(&table);
  return found;
}

int try_store(unsigned value) {
  if (pthread_rwlock_trywrlock(&table)) return -1;
  entry = value;
  return pthread_rwlock_unlock(&table);
}

void add_twice(unsigned value) {
  pthread_mutex_lock(&nested);
  pthread_mutex_lock(&nested);
  total += value;
  pthread_mutex_unlock(&nested);
  total += value;
  pthread_mutex_unlock(&nested);
}

void tick(void) {
  pthread_spin_lock(&spin);
  ticks++;
  pthread_spin_unlock(&spin);
}

int wait_a_while(void) {
  struct timespec limit = {1, 0};
  pthread_mutex_lock(&checked);
  int again = pthread_mutex_lock(&checked), late = pthread_cond_timedwait(&changed, &checked, &limit) == ETIMEDOUT;
  ready += late;
  pthread_mutex_unlock(&checked);
  return again + late;
}

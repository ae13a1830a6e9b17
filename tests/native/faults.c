#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER, never_set;
static int top = INT_MAX, zero, table[4], four = 4, *nowhere, *kept;

int adds(void) { return top + 1; }

int shifts(void) { return 1 << (four * 10); }

int divides(void) { return top / zero; }

int indexes(void) { return table[four]; }

int follows_null(void) { return *nowhere; }

int overruns(void) {
  int *block = calloc(4, sizeof *block);
  return block[four] = 1;
}

int uses_freed(void) {
  int *block = calloc(1, sizeof *block);
  free(block);
  return *block;
}

void frees_twice(void) {
  int *block = malloc(sizeof *block);
  free(block);
  free(block);
}

static void keep(void) {
  int local = 1;
  kept = &local;
}

int dangles(void) {
  keep();
  return *kept;
}

int reads_unset(void) {
  int *block = malloc(sizeof *block);
  return *block + 1;
}

void relocks(void) {
  pthread_mutex_lock(&lock);
  pthread_mutex_lock(&lock);
}

void unlocks_unheld(void) { pthread_mutex_unlock(&lock); }

void destroys_held(void) {
  pthread_mutex_lock(&lock);
  pthread_mutex_destroy(&lock);
}

void locks_unset(void) { pthread_mutex_lock(&never_set); }

/* Clang gives a plain local no hooks. */
int uses_unset_local(void) {
  int local;
  return local + 1;
}

long half_copies(void) {
  static const long from = 1;
  static int bytes = 3;
  long *to = malloc(sizeof *to);
  if (!to) abort();
  __builtin_memcpy(to, &from, bytes);
  return *to + 1;
}

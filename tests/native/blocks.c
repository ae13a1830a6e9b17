#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

struct packet { unsigned length; unsigned char bytes[]; };
struct counted { atomic_int users; pthread_rwlock_t lock; int value; };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct packet *last;
static unsigned char ring[8];
static char name[8] = "abc";

int keep(unsigned char length) {
  length %= 4;
  struct packet *packet = malloc(sizeof *packet + length);
  if (!packet) return -1;
  packet->length = length;
  pthread_mutex_lock(&lock);
  memcpy(packet->bytes, ring, length);
  free(last);
  last = packet;
  pthread_mutex_unlock(&lock);
  return 0;
}

void shift(unsigned char count) {
  pthread_mutex_lock(&lock);
  memmove(ring + 1, ring, count % 8);
  memset(ring, count, count % 3);
  pthread_mutex_unlock(&lock);
}

int squares(unsigned char count) {
  int length = count % 4 + 1, table[length];
  for (int i = 0; i < length; i++) table[i] = i * i;
  return table[length - 1] + sizeof table;
}

static int sum(int count, ...) {
  va_list rest;
  va_start(rest, count);
  int total = 0;
  while (count--) total += va_arg(rest, int);
  va_end(rest);
  return total;
}

int add(short a, short b) { return sum(3, a, b, 1); }

int text(void) {
  char copy[8];
  strcpy(copy, name);
  return strlen(copy) + (strcmp(copy, "abd") < 0);
}

int grow(void) {
  int *small = malloc(sizeof *small);
  if (!small) return 0;
  *small = 7;
  int *large = realloc(small, 2 * sizeof *large), first = large ? large[0] : 0;
  free(large ? large : small);
  return first;
}

int count_users(void) {
  struct counted *it = malloc(sizeof *it);
  if (!it) return 0;
  atomic_init(&it->users, 1);
  pthread_rwlock_init(&it->lock, NULL);
  atomic_int local = 2;
  it->users += local++;
  int users = it->users;
  pthread_rwlock_destroy(&it->lock);
  free(it);
  return users;
}

#include <pthread.h>
#include <stdlib.h>

struct node { int value; struct node *next; };
static pthread_mutex_t lock;
static pthread_cond_t filled;
static struct node *head;

void queue_init(void) {
  pthread_mutex_init(&lock, NULL);
  pthread_cond_init(&filled, NULL);
}

int push(int value) {
  struct node *node = calloc(1, sizeof *node);
  if (!node) return -1;
  node->value = value;
  pthread_mutex_lock(&lock);
  if (head) node->next = head;
  head = node;
  pthread_cond_signal(&filled);
  pthread_mutex_unlock(&lock);
  return 0;
}

int pop(void) {
  pthread_mutex_lock(&lock);
  while (!head) pthread_cond_wait(&filled, &lock);
  struct node *node = head;
  head = node->next;
  pthread_mutex_unlock(&lock);
  int value = node->value;
  free(node);
  return value;
}

int is_empty(void) {
  if (pthread_mutex_trylock(&lock) != 0) return -1;
  int empty = !head;
  pthread_mutex_unlock(&lock);
  return empty;
}

void queue_destroy(void) {
  pthread_cond_destroy(&filled);
  pthread_mutex_destroy(&lock);
}

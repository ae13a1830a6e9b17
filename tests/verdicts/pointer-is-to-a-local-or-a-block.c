// assume: Calls are never concurrent.
// violated: `mark` shall change nothing.
// violated: `exit` shall never be called while `lock` is held.
// proved: `count` shall ensure `*tally != old(*tally)`.
#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct node { int value; long weight; } *head;
void show(const struct node *node);

void make(void) {
    if (!head) head = calloc(1, sizeof *head);
}

void mark(int is_trial) {
    struct node trial, *node = is_trial ? &trial : head;
    if (node) node->value = 2;
}

unsigned count(unsigned *tally) { return (*tally)++; }

void pass_on(const struct node *node) { show(node); }

void give_up(void) {
    pthread_mutex_lock(&lock);
    exit(1);
}

// Shape analysis does not follow a lock for each end, so the search has the last word.
// options: --clients 2 --calls 2
// violated: data-race
// bounded: `list(head, next)` shall always hold.
#include <pthread.h>
#include <stdlib.h>

static struct node { struct node *next; } first, *head = &first, *tail = &first;
static pthread_mutex_t front = PTHREAD_MUTEX_INITIALIZER, back = PTHREAD_MUTEX_INITIALIZER;

void put(void) {
    struct node *node = calloc(1, sizeof *node);
    if (!node) return;
    pthread_mutex_lock(&back);
    tail = tail->next = node;
    pthread_mutex_unlock(&back);
}

void skip(void) {
    pthread_mutex_lock(&front);
    if (head->next) head = head->next;
    pthread_mutex_unlock(&front);
}

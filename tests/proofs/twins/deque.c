// A doubly linked list of any length, behind a handle and a mutex. A node is filled and emptied outside the lock.
// proves: memory, lock-misuse, data-race, uninitialized, deadlock, divergence
// fault: q->tail->next = NULL; else q->head = NULL; => q->tail->next = NULL;
// fault: node->prev = q->tail; => node->prev = q->head;
// fault: next = node->next; free(node); => next = NULL; free(node);
// fault: free(last); => free(last->prev);
#include <pthread.h>
#include <stdlib.h>

struct node {
    struct node *prev, *next;
    int item;
};

struct deque {
    pthread_mutex_t lock;
    struct node *head, *tail;
};

struct deque *deque_create(void)
{
    struct deque *q = calloc(1, sizeof *q);
    if (q)
        pthread_mutex_init(&q->lock, NULL);
    return q;
}

void deque_push(struct deque *q, int item)
{
    struct node *node = malloc(sizeof *node);
    if (!node)
        return;
    node->item = item;
    node->next = NULL;
    pthread_mutex_lock(&q->lock);
    node->prev = q->tail;
    if (q->tail) q->tail->next = node; else q->head = node;
    q->tail = node;
    pthread_mutex_unlock(&q->lock);
}

int deque_pop(struct deque *q)
{
    pthread_mutex_lock(&q->lock);
    struct node *last = q->tail;
    if (last) {
        q->tail = last->prev;
        if (q->tail) q->tail->next = NULL; else q->head = NULL;
    }
    pthread_mutex_unlock(&q->lock);
    int item = last ? last->item : 0;
    free(last);
    return item;
}

void deque_destroy(struct deque *q)
{
    for (struct node *node = q->head, *next; node; node = next) {
        next = node->next; free(node);
    }
    pthread_mutex_destroy(&q->lock);
    free(q);
}

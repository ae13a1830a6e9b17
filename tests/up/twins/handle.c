// calls: 1
// reached: good_R3
// reached if BROKEN: bad_data_race bad_memory bad_R2 good_R3
/* A handle with its own lock and buffer, and an out-parameter. The broken twin reads with no lock, and leaks. */
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

typedef struct {
    pthread_mutex_t lock;
    int count;
    bool *items;
} stack;

stack *stack_create(void)
{
    stack *s = malloc(sizeof *s);
    if (s == NULL)
        return NULL;
    s->items = malloc(2 * sizeof *s->items);
    if (s->items == NULL) {
#ifndef BROKEN
        free(s);
#endif
        return NULL;
    }
    s->count = 0;
    pthread_mutex_init(&s->lock, NULL);
    return s;
}

void stack_push(stack *s)
{
    pthread_mutex_lock(&s->lock);
    if (s->count < 2)
        s->items[s->count++] = true;
    pthread_mutex_unlock(&s->lock);
}

void stack_depth(stack *s, int *depth)
{
#ifdef BROKEN
    *depth = s->count + 1;
#else
    pthread_mutex_lock(&s->lock);
    *depth = s->count;
    pthread_mutex_unlock(&s->lock);
#endif
}

void stack_destroy(stack *s)
{
    pthread_mutex_destroy(&s->lock);
    free(s->items);
    free(s);
}

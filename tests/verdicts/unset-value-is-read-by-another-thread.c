// A thread's read gives unset memory its value, which `main` then finds there though nobody has written it.
// options: --profile svcomp
// violated: assertion
#include <assert.h>
#include <pthread.h>
#include <stdlib.h>

static int *cell, copy;

static void *peek(void *unused)
{
    copy = *cell;
    return NULL;
}

int main(void)
{
    pthread_t thread;
    cell = malloc(sizeof *cell);
    if (!cell) return 0;
    pthread_create(&thread, NULL, peek, NULL);
    pthread_join(thread, NULL);
    assert(copy == 0);
    return copy == *cell;
}

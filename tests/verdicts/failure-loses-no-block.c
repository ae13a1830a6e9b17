// What a failing thread still points to is no leak, even if only an argument does.
// violated: division-by-zero, lock-misuse
#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void drop(void *block, int share) { free(block); }

void divide(_Bool parts)
{
    int *first = malloc(sizeof *first), *second = first;
    first = NULL;
    drop(malloc(4), 4 / parts);
    free(second);
}

void *make(void)
{
    pthread_mutex_lock(&lock);
    return malloc(4);
}

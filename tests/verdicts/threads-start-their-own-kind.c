// The prover must soon give up on generations of threads, and leave them to the search.
// violated: data-race
#include <pthread.h>

static int leaves;

static void *split(void *size)
{
    pthread_t left, right;
    if ((long)size < 2) return leaves = 1, NULL;
    pthread_create(&left, NULL, split, (void *)((long)size - 1));
    pthread_create(&right, NULL, split, (void *)((long)size - 2));
    pthread_join(left, NULL);
    pthread_join(right, NULL);
    return NULL;
}

int main(void)
{
    split((void *)2);
}

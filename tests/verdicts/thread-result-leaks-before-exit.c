// violated: memory
// The second join never returns, so the leak shows only if the first is made without it.
#include <pthread.h>
#include <stdlib.h>

static void *make(void *unused)
{
    (void)unused;
    return malloc(1);
}

static void *quit(void *unused)
{
    (void)unused;
    exit(0);
}

int main(void)
{
    pthread_t threads[2];
    pthread_create(&threads[0], 0, make, 0);
    pthread_create(&threads[1], 0, quit, 0);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], 0);
    return 0;
}

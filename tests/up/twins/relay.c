// reached:
// reached if BROKEN: deadlock
/* Two threads sleep on one condition variable. The broken twin hangs only if its signal picks the second. */
#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t moved = PTHREAD_COND_INITIALIZER;
static int baton;

static void *run(void *argument)
{
    pthread_mutex_lock(&lock);
    while (baton != (int)(long)argument)
        pthread_cond_wait(&moved, &lock);
    baton++;
    pthread_cond_broadcast(&moved);
    pthread_mutex_unlock(&lock);
    return NULL;
}

int main(void)
{
    pthread_t first, second;
    pthread_create(&first, NULL, run, (void *)1);
    pthread_create(&second, NULL, run, (void *)2);
    pthread_mutex_lock(&lock);
    baton = 1;
#ifdef BROKEN
    pthread_cond_signal(&moved);
#else
    pthread_cond_broadcast(&moved);
#endif
    pthread_mutex_unlock(&lock);
    pthread_join(second, NULL);
    return 0;
}

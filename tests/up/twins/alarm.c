// reached:
// reached if BROKEN: deadlock
/* The signal may come before the wait, which only a timed wait survives. */
#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t rung = PTHREAD_COND_INITIALIZER;
static const struct timespec soon;

static void *ring(void *argument)
{
    pthread_cond_signal(&rung);
    return NULL;
}

int main(void)
{
    pthread_t ringer;
    pthread_create(&ringer, NULL, ring, NULL);
    pthread_mutex_lock(&lock);
#ifdef BROKEN
    pthread_cond_wait(&rung, &lock);
#else
    pthread_cond_timedwait(&rung, &lock, &soon);
#endif
    pthread_mutex_unlock(&lock);
    pthread_join(ringer, NULL);
    return 0;
}

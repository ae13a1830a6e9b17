// clients: 3
// calls: 1
// reached:
// reached if BROKEN: bad_lost_wakeup
/* The broken twin wakes one of two sleepers. */
#include <pthread.h>
#include <stdbool.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t opened = PTHREAD_COND_INITIALIZER;
static bool is_open;

void open_gate(void)
{
    pthread_mutex_lock(&lock);
    is_open = true;
#ifdef BROKEN
    pthread_cond_signal(&opened);
#else
    pthread_cond_broadcast(&opened);
#endif
    pthread_mutex_unlock(&lock);
}

void pass(void)
{
    pthread_mutex_lock(&lock);
    while (!is_open)
        pthread_cond_wait(&opened, &lock);
    pthread_mutex_unlock(&lock);
}

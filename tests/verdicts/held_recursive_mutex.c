// violated: `held(lock)` shall never hold.
// holds: `work` shall ensure `!held(&lock)`.
// proved: It shall be possible that `held(lock)`.
#define _GNU_SOURCE
#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static int busy;

void work(void)
{
    pthread_mutex_lock(&lock);
    pthread_mutex_lock(&lock);
    busy = 1;
    pthread_mutex_unlock(&lock);
    busy = 0;
    pthread_mutex_unlock(&lock);
}

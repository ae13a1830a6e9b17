// calls: 1
// reached:
// reached if BROKEN: deadlock bad_lock_misuse
/* A client may keep the lock between calls. Another that waits for it is in no deadlock. */
#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void session_begin(void)
{
    pthread_mutex_lock(&lock);
#ifdef BROKEN
    pthread_mutex_lock(&lock);
#endif
}

void session_end(void)
{
    pthread_mutex_unlock(&lock);
}

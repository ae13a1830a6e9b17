// calls: 1
// reached:
// reached if BROKEN: bad_assertion
/* A taker may sleep for good, which is no deadlock. The broken twin trusts a wake-up that may be spurious. */
#include <assert.h>
#include <pthread.h>
#include <stdbool.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t posted = PTHREAD_COND_INITIALIZER;
static bool is_full;

void post(void)
{
    pthread_mutex_lock(&lock);
    is_full = true;
    pthread_cond_signal(&posted);
    pthread_mutex_unlock(&lock);
}

void take(void)
{
    pthread_mutex_lock(&lock);
#ifdef BROKEN
    if (!is_full)
#else
    while (!is_full)
#endif
        pthread_cond_wait(&posted, &lock);
    assert(is_full);
    is_full = false;
    pthread_mutex_unlock(&lock);
}

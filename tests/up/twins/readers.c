// calls: 1
// reached:
// reached if BROKEN: bad_data_race
/* Read locks overlap, so they protect no write. */
#include <assert.h>
#include <pthread.h>

static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
static int low, high = 1;

void raise_both(void)
{
    pthread_rwlock_wrlock(&lock);
    low++;
    high++;
    pthread_rwlock_unlock(&lock);
}

void check(void)
{
    if (pthread_rwlock_tryrdlock(&lock) != 0)
        pthread_rwlock_rdlock(&lock);
    assert(high == low + 1);
#ifdef BROKEN
    high = low + 1;
#endif
    pthread_rwlock_unlock(&lock);
}

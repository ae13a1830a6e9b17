// calls: 1
// clients: 3
// reached:
// reached if BROKEN: deadlock
/* A third client that has finished must not hide the deadlock of the other two. */
#include <pthread.h>

static struct { pthread_mutex_t lock; int count; } bins[2] = {
    { PTHREAD_MUTEX_INITIALIZER, 1 },
    { PTHREAD_MUTEX_INITIALIZER, 0 },
};

int surplus_of(_Bool from)
{
#ifdef BROKEN
    int first = from;
#else
    int first = 0;
#endif
    pthread_mutex_lock(&bins[first].lock);
    pthread_mutex_lock(&bins[(first + 1) % 2].lock);
    int surplus = bins[from].count - bins[!from].count;
    pthread_mutex_unlock(&bins[1 - first].lock);
    pthread_mutex_unlock(&bins[first].lock);
    return surplus;
}

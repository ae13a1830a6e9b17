// calls: 1
// reached:
// reached if BROKEN: bad_data_race
/* Each access holds a lock. In the broken twin it is not the same one. */
#include <pthread.h>

static pthread_mutex_t a = PTHREAD_MUTEX_INITIALIZER, b = PTHREAD_MUTEX_INITIALIZER;
static int level;

#ifndef BROKEN
#define b a
#endif

void raise_level(void)
{
    pthread_mutex_lock(&a);
    level = 1;
    pthread_mutex_unlock(&a);
}

int read_level(void)
{
    pthread_mutex_lock(&b);
    int seen = level;
    pthread_mutex_unlock(&b);
    return seen;
}

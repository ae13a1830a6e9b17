/* With one known fault: `stats_requests` takes no lock. */
#include <pthread.h>

#include "gateway.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned long requests, traffic;

void stats_count(unsigned bytes)
{
    pthread_mutex_lock(&lock);
    requests++;
    traffic += bytes;
    pthread_mutex_unlock(&lock);
}

unsigned long stats_bytes(void)
{
    pthread_mutex_lock(&lock);
    unsigned long seen = traffic;
    pthread_mutex_unlock(&lock);
    return seen;
}

unsigned long stats_requests(void)
{
    return requests;
}

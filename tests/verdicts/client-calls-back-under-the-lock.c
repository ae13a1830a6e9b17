// assume: `notify` may call `bus_count`.
// violated: lock-misuse, deadlock
#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned char count;

int bus_count(void) { pthread_mutex_lock(&lock); int now = count; pthread_mutex_unlock(&lock); return now; }

void bus_publish(void (*notify)(void))
{
    pthread_mutex_lock(&lock);
    count = 1;
    notify();
    pthread_mutex_unlock(&lock);
}

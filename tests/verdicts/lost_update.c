// Every access is locked, but the read and the write are in two critical sections.
// violated: When `count < 200`, `bump` shall increase `count` by 1.
// violated: `count` shall never decrease.
// holds: `count` shall never exceed 200.
// proved: data-race, deadlock
#include <pthread.h>
static pthread_mutex_t m = PTHREAD_MUTEX_INITIALIZER;
static unsigned count;
void bump(void)
{
    pthread_mutex_lock(&m);
    unsigned seen = count;
    pthread_mutex_unlock(&m);
    if (seen >= 200)
        return;
    pthread_mutex_lock(&m);
    count = seen + 1;
    pthread_mutex_unlock(&m);
}

// violated: `issued != 3000000001` shall always hold.
// holds: `issued` shall never exceed 4000000000.
#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned issued;

void issue(void)
{
    pthread_mutex_lock(&lock);
    if (issued < 4000000000u)
        issued++;
    pthread_mutex_unlock(&lock);
}

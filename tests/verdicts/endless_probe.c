// violated: divergence, deadlock
#include <pthread.h>
static pthread_mutex_t m = PTHREAD_MUTEX_INITIALIZER;
static _Bool taken[2];
int claim(void)
{
    int i = 0;
    pthread_mutex_lock(&m);
    while (taken[i])
        i = (i + 1) % 2;
    taken[i] = 1;
    pthread_mutex_unlock(&m);
    return i;
}

// The same reader is right if each part only ever rises by one: some state between its reads has its sum,
// though the reader itself never sees that state.
// holds: `total` shall return `left + right`.
#include <pthread.h>
static pthread_mutex_t m = PTHREAD_MUTEX_INITIALIZER;
static int left, right;
void more_left(void) { pthread_mutex_lock(&m); if (left < 2) left++; pthread_mutex_unlock(&m); }
void more_right(void) { pthread_mutex_lock(&m); if (right < 2) right++; pthread_mutex_unlock(&m); }
int total(void)
{
    pthread_mutex_lock(&m); int x = left; pthread_mutex_unlock(&m);
    pthread_mutex_lock(&m); int y = right; pthread_mutex_unlock(&m);
    return x + y;
}

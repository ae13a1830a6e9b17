// The reader takes the two halves in separate critical sections, and so can see a sum that never was.
// violated: `total` shall return `left + right`.
// proved: `left + right == 3` shall always hold.
#include <pthread.h>
static pthread_mutex_t m = PTHREAD_MUTEX_INITIALIZER;
static int left = 3, right;
void shift(void) { pthread_mutex_lock(&m); if (left > 0 && right < 3) { left--; right++; } pthread_mutex_unlock(&m); }
int total(void)
{
    pthread_mutex_lock(&m); int x = left; pthread_mutex_unlock(&m);
    pthread_mutex_lock(&m); int y = right; pthread_mutex_unlock(&m);
    return x + y;
}

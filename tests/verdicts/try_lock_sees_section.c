// A critical section is not atomic to a thread that only tries the lock.
// violated: assertion
#include <assert.h>
#include <pthread.h>
static pthread_mutex_t m = PTHREAD_MUTEX_INITIALIZER;
static int n;
static void *work(void *unused) { pthread_mutex_lock(&m); n = 1; pthread_mutex_unlock(&m); return unused; }
int main(void)
{
    pthread_t t;
    pthread_create(&t, 0, work, 0);
    assert(pthread_mutex_trylock(&m) == 0);
    pthread_mutex_unlock(&m);
    return pthread_join(t, 0);
}

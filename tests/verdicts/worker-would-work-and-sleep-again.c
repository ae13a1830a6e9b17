// The worker would leave its wait loop, and come back to it without ever letting go of the mutex.
// violated: lost-wakeup
#include <pthread.h>
static pthread_mutex_t m = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t posted = PTHREAD_COND_INITIALIZER;
static int pending;
static void *work(void *unused)
{
    pthread_mutex_lock(&m);
    for (;;) {
        while (!pending) pthread_cond_wait(&posted, &m);
        pending = 0;
    }
}
void init(void) { pthread_t worker; pthread_create(&worker, 0, work, 0); }
void post(void) { pthread_mutex_lock(&m); pending = 1; pthread_mutex_unlock(&m); }

// The signal may come before the wait.
// violated: deadlock
// unknown: lost-wakeup
#include <pthread.h>
static pthread_mutex_t m = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t done = PTHREAD_COND_INITIALIZER;
static void *finish(void *unused) { pthread_cond_signal(&done); return unused; }
int main(void)
{
    pthread_t t;
    pthread_create(&t, 0, finish, 0);
    pthread_mutex_lock(&m);
    pthread_cond_wait(&done, &m);
    pthread_mutex_unlock(&m);
    return pthread_join(t, 0);
}

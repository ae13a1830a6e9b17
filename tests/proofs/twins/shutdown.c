// The worker ends only once it is told to and has nothing left, and no client calls after that.
// proves: assertion, lock-misuse
// fault: if (pending == 0) /* done */ => if (stopping)
// fault: pthread_join(worker, NULL); => ;
#include <assert.h>
#include <pthread.h>
#include <stdbool.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_t worker;
static unsigned pending;
static bool stopping;

static void *drain(void *unused)
{
    pthread_mutex_lock(&lock);
    for (;;) {
        while (pending == 0 && !stopping)
            pthread_cond_wait(&changed, &lock);
        if (pending == 0) /* done */
            break;
        pending--;
    }
    pthread_mutex_unlock(&lock);
    return unused;
}

int mail_init(void)
{
    return pthread_create(&worker, NULL, drain, NULL) == 0 ? 0 : -1;
}

void mail_send(void)
{
    pthread_mutex_lock(&lock);
    pending++;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
}

void mail_deinit(void)
{
    pthread_mutex_lock(&lock);
    stopping = true;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
    pthread_join(worker, NULL);
    pthread_mutex_lock(&lock);
    assert(pending == 0);
    pthread_mutex_unlock(&lock);
}

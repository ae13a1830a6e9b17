// calls: 1
// reached:
// reached if BROKEN: deadlock
/* The library's own thread rightly sleeps until the destructor comes. The broken twin's never wakes it. */
#include <pthread.h>
#include <stdbool.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_t thread;
static bool is_dirty, must_stop;

static void *work(void *argument)
{
    pthread_mutex_lock(&lock);
    while (!must_stop) {
        is_dirty = false;
        pthread_cond_wait(&changed, &lock);
    }
    pthread_mutex_unlock(&lock);
    return NULL;
}

int log_init(void)
{
    return pthread_create(&thread, NULL, work, NULL);
}

void log_touch(void)
{
    pthread_mutex_lock(&lock);
    is_dirty = true;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
}

void log_destroy(void)
{
    pthread_mutex_lock(&lock);
    must_stop = true;
#ifndef BROKEN
    pthread_cond_signal(&changed);
#endif
    pthread_mutex_unlock(&lock);
    pthread_join(thread, NULL);
}

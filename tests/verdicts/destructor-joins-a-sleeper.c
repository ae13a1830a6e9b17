// Once the destructor has been called, no other call can come to wake the worker.
// violated: deadlock
// options: --clients 1
#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_t worker;
static int is_stopping;

static void *work(void *unused) {
    pthread_mutex_lock(&lock);
    while (!is_stopping) pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
    return unused;
}

void log_init(void) {
    if (pthread_create(&worker, NULL, work, NULL)) abort();
}

void log_flush(void) { pthread_cond_signal(&changed); }

void log_destroy(void) {
    pthread_mutex_lock(&lock);
    is_stopping = 1;
    pthread_mutex_unlock(&lock);
    pthread_join(worker, NULL);
}

// bounded: `level` shall never exceed 0.
// violated: deadlock
#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int level;
static _Atomic int never;

static void *work(void *unused) {
    pthread_mutex_lock(&lock);
    level = 1;
    while (!never) {}
    level = 0;
    pthread_mutex_unlock(&lock);
    return unused;
}

int main(void) {
    pthread_t worker;
    pthread_create(&worker, 0, work, 0);
    pthread_join(worker, 0);
}

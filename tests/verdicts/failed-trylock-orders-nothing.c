// violated: data-race
#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int value;

static void *work(void *unused) {
    value = 1;
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
    return unused;
}

int main(void) {
    pthread_t worker;
    pthread_create(&worker, 0, work, 0);
    if (pthread_mutex_trylock(&lock) == 0) pthread_mutex_unlock(&lock);
    else value = 2;
    pthread_join(worker, 0);
}

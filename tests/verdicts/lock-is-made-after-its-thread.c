// violated: lock-misuse
#include <pthread.h>

static pthread_mutex_t lock;

static void *work(void *unused) {
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
    return unused;
}

int main(void) {
    pthread_t worker;
    pthread_create(&worker, 0, work, 0);
    pthread_mutex_init(&lock, 0);
    pthread_join(worker, 0);
}

// proved: `count` shall never exceed 2.
#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int count;

static void unlock(pthread_mutex_t **held) { pthread_mutex_unlock(*held); }

int add(void) {
    pthread_mutex_lock(&lock);
    __attribute__((cleanup(unlock))) pthread_mutex_t *held = &lock;
    if (count == 2) return -1;
    return ++count;
}

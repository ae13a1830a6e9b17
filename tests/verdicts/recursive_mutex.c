// holds: data-race, deadlock, lock-misuse
#define _GNU_SOURCE
#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static unsigned count;

void flip(void) {
    pthread_mutex_lock(&lock);
    count ^= 1;
    pthread_mutex_unlock(&lock);
}

void flip_twice(void) {
    pthread_mutex_lock(&lock);
    flip();
    count ^= 1;
    pthread_mutex_unlock(&lock);
}

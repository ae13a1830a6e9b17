// violated: data-race
#include <pthread.h>

static struct { unsigned left : 1, right : 1; } flags;
static pthread_mutex_t locks[2] = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER };

void set_left(void) {
    pthread_mutex_lock(&locks[0]);
    flags.left = 1;
    pthread_mutex_unlock(&locks[0]);
}

void set_right(void) {
    pthread_mutex_lock(&locks[1]);
    flags.right = 1;
    pthread_mutex_unlock(&locks[1]);
}

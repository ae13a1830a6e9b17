// holds: lock-misuse
#include <pthread.h>

static pthread_mutex_t lock;
static int is_hit;

void stats_init(void) { pthread_mutex_init(&lock, NULL); }
void stats_shutdown(void) { pthread_mutex_destroy(&lock); }

void stats_hit(void) {
    pthread_mutex_lock(&lock);
    is_hit = 1;
    pthread_mutex_unlock(&lock);
}

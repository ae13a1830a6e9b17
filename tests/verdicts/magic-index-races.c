// violated: data-race
#include <pthread.h>

static unsigned char slots[1024];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void mark(unsigned key)
{
    pthread_mutex_lock(&lock);
    slots[(key * 5 + 3) % 1024] = 1;
    pthread_mutex_unlock(&lock);
}

int is_urgent(void) { return slots[777]; }

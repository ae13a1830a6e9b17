// Each client that is inside has added one, so the count cannot wrap below zero.
// proves: `inside` shall never exceed 4.
// fault: inside < LIMIT => inside <= LIMIT
// fault: return -1; => leave();
#include <pthread.h>

#define LIMIT 4

extern void serve(void);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned inside;

static void leave(void)
{
    pthread_mutex_lock(&lock);
    inside--;
    pthread_mutex_unlock(&lock);
}

int request(void)
{
    pthread_mutex_lock(&lock);
    int is_admitted = inside < LIMIT;
    if (is_admitted)
        inside++;
    pthread_mutex_unlock(&lock);
    if (!is_admitted)
        return -1;
    serve();
    leave();
    return 0;
}

// violated: data-race
#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int seen;

static void *work(void *unused)
{
    pthread_mutex_lock(&lock);
    seen = 1;
    pthread_mutex_unlock(&lock);
    return unused;
}

int main(void)
{
    pthread_t thread;
    for (int i = 0; i < 500; i++)
        pthread_create(&thread, 0, work, 0);
    return seen;
}

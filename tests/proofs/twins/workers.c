// Any number of workers go round for ever, and none keeps a mutex as it does.
// proves: deadlock
// fault: pthread_mutex_unlock(&lock); => ;
// fault: rounds++; => while (rounds == 1) {} rounds++;
#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned rounds;

static void *work(void *unused)
{
    for (;;) {
        pthread_mutex_lock(&lock);
        rounds++;
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

extern int more(void);

int main(void)
{
    pthread_t thread;
    while (more())
        pthread_create(&thread, NULL, work, NULL);
    pthread_exit(NULL);
}

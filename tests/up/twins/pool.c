// reached:
// reached if BROKEN: bad_lock_misuse
/* Threads started in a loop. The broken twin joins one of them twice. */
#include <assert.h>
#include <pthread.h>

static pthread_mutex_t lock;
static int done;

static void *work(void *argument)
{
    pthread_mutex_lock(&lock);
    done++;
    pthread_mutex_unlock(&lock);
    pthread_exit(NULL);
}

int main(void)
{
    pthread_t workers[3];
    pthread_mutex_init(&lock, NULL);
    for (int i = 0; i < 3; i++)
        pthread_create(&workers[i], NULL, work, NULL);
    for (int i = 0; i < 3; i++)
#ifdef BROKEN
        pthread_join(workers[i / 2], NULL);
#else
        pthread_join(workers[i], NULL);
#endif
    assert(done == 3);
    pthread_mutex_destroy(&lock);
    return 0;
}

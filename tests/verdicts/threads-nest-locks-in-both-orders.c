// violated: deadlock
// Each transfer is whole if it runs alone, so only the order of the locks shows the ring.
#include <pthread.h>

static pthread_mutex_t locks[3] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static int coins[3];

static void *pass(void *arg)
{
    int from = (int)(long)arg, to = (from + 1) % 3;
    pthread_mutex_lock(&locks[from]);
    pthread_mutex_lock(&locks[to]);
    coins[from]--;
    coins[to]++;
    pthread_mutex_unlock(&locks[to]);
    pthread_mutex_unlock(&locks[from]);
    return 0;
}

int main(void)
{
    pthread_t threads[3];
    for (long i = 0; i < 3; i++)
        pthread_create(&threads[i], 0, pass, (void *)i);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], 0);
    return 0;
}

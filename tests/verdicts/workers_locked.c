// proved: `total` shall never decrease.
// proved: assertion, data-race, deadlock, memory, determinism
#include <assert.h>
#include <pthread.h>
static pthread_mutex_t m = PTHREAD_MUTEX_INITIALIZER;
static int total;
static void *work(void *amount) { pthread_mutex_lock(&m); total += *(int *)amount; pthread_mutex_unlock(&m); return 0; }
int main(void)
{
    pthread_t threads[3];
    int amounts[3] = {1, 2, 3};
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], 0, work, &amounts[i]);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], 0);
    assert(total == 6);
}

// violated: `total` shall never decrease.
// violated: assertion, data-race
#include <assert.h>
#include <pthread.h>
static pthread_mutex_t m = PTHREAD_MUTEX_INITIALIZER;
static int total;
static void *work(void *amount) {  total += *(int *)amount;  return 0; }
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

// violated: assertion
// proved: deadlock, data-race
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>

static atomic_long next;

static void *draw(void *unused)
{
    (void)unused;
    return (void *)next++;
}

int main(void)
{
    pthread_t threads[3];
    long order = 0;
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], 0, draw, 0);
    for (int i = 0; i < 3; i++) {
        void *drawn;
        pthread_join(threads[i], &drawn);
        order = 10 * order + (long)drawn;
    }
    assert(order != 120);
    return 0;
}

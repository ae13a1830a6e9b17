// violated: data-race, assertion
// The turn is passed on before the work is done.
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>

static atomic_int taken, turn;
static int count;

static void *work(void *unused)
{
    int mine = taken++;
    while (turn != mine)
        ;
    turn = mine + 1;
    count++;
    return unused;
}

int main(void)
{
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], 0, work, 0);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], 0);
    assert(count == 3);
    return 0;
}

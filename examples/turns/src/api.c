/* Two threads take turns with a resource, using no lock. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

static atomic_int turn;
static atomic_bool trying[2], inside[2];

static void *work(void *argument)
{
    int me = (int)(long)argument;
    for (;;) {
        trying[me] = true;
        while (turn != me)
            ;
        inside[me] = true;
        trying[me] = false;
        inside[me] = false;
        turn = 1 - me;
    }
    return NULL;
}

int main(void)
{
    pthread_t other;
    pthread_create(&other, NULL, work, (void *)1);
    work((void *)0);
}

// No client can post while the initialiser waits, though clients share the function that it waits in.
// violated: deadlock
#include <semaphore.h>

static sem_t ready;

static void await(int depth)
{
    if (depth > 0) await(depth - 1);
    else sem_wait(&ready);
}

void gate_init(void)
{
    sem_init(&ready, 0, 0);
    await(1);
}

void gate_open(void)
{
    sem_post(&ready);
}

// proved: memory, deadlock
// The only pointer to the block is one that the thread will never use.
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

static sem_t ready, never;

static void *hold(void *unused)
{
    int *block = malloc(sizeof *block);
    (void)block;
    sem_post(&ready);
    sem_wait(&never);
    return unused;
}

int main(void)
{
    pthread_t thread;
    sem_init(&ready, 0, 0);
    sem_init(&never, 0, 0);
    pthread_create(&thread, 0, hold, 0);
    sem_wait(&ready);
    return 0;
}

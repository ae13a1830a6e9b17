// Once the calls in progress have run on, the two semaphores add up to the slots, so a new call can free a waiter.
// proves: deadlock
// fault: sem_post(&vacant); => ;
// fault: sem_post(&turn); /* taken */ => if (stored > 0) sem_post(&turn);
#include <semaphore.h>

static sem_t vacant, filled, turn;
static unsigned stored;

void store_init(void)
{
    sem_init(&vacant, 0, 2);
    sem_init(&filled, 0, 0);
    sem_init(&turn, 0, 1);
}

void store_put(void)
{
    sem_wait(&vacant);
    sem_wait(&turn);
    stored++;
    sem_post(&turn);
    sem_post(&filled);
}

void store_take(void)
{
    sem_wait(&filled);
    sem_wait(&turn);
    stored--;
    sem_post(&turn); /* taken */
    sem_post(&vacant);
}

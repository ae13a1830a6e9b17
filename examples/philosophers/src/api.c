/* Dining philosophers. The last takes the forks in the other order, so the table never deadlocks. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#ifndef SEATS
#define SEATS 45
#endif

static pthread_mutex_t forks[SEATS];
static atomic_bool has_eaten[SEATS];

static void *dine(void *argument)
{
    int seat = (int)(long)argument;
    int first = seat == SEATS - 1 ? 0 : seat;
    int second = seat == SEATS - 1 ? seat : seat + 1;
    for (;;) {
        pthread_mutex_lock(&forks[first]);
        pthread_mutex_lock(&forks[second]);
        has_eaten[seat] = true;
        pthread_mutex_unlock(&forks[second]);
        pthread_mutex_unlock(&forks[first]);
        has_eaten[seat] = false;
    }
    return NULL;
}

int main(void)
{
    pthread_t philosopher;
    for (int seat = 0; seat < SEATS; seat++)
        pthread_mutex_init(&forks[seat], NULL);
    for (long seat = 0; seat < SEATS; seat++)
        pthread_create(&philosopher, NULL, dine, (void *)seat);
    pthread_exit(NULL);
}

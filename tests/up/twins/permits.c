// calls: 1
// reached:
// reached if BROKEN: bad_data_race
/* A semaphore in a handle guards `uses`, and a client may wait on another for good. */
#include <semaphore.h>
#include <stdlib.h>

typedef struct {
    sem_t turn, jobs;
    int uses;
} desk;

desk *desk_create(void)
{
    desk *d = calloc(1, sizeof *d);
    if (d != NULL) {
#ifdef BROKEN
        sem_init(&d->turn, 0, 2);
#else
        sem_init(&d->turn, 0, 1);
#endif
        sem_init(&d->jobs, 0, 0);
    }
    return d;
}

void desk_use(desk *d)
{
    sem_wait(&d->turn);
    d->uses = 1;
    sem_post(&d->turn);
    sem_post(&d->jobs);
}

void desk_await(desk *d)
{
    sem_wait(&d->jobs);
}

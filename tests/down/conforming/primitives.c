// bounded: semaphores, barriers and kinds of mutex
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>

static pthread_mutex_t again = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP, strict;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_barrier_t gate;
static sem_t seats;
static unsigned visits;

void init(void)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
    pthread_mutex_init(&strict, &attributes);
    pthread_barrier_init(&gate, NULL, 2);
    sem_init(&seats, 0, 1);
}

static void open_up(void) { visits = 1; }

int visit(void)
{
    pthread_once(&once, open_up);
    sem_wait(&seats);
    pthread_mutex_lock(&again);
    pthread_mutex_lock(&again);
    visits++;
    pthread_mutex_unlock(&again);
    pthread_mutex_unlock(&again);
    sem_post(&seats);
    return pthread_mutex_unlock(&strict);
}

int meet(void) { return sem_trywait(&seats) ? pthread_barrier_wait(&gate) : 7; }

// reached:
// reached if BROKEN: deadlock
/* A barrier orders the accesses to `note`. The broken twin's waits for a third thread. */
#include <assert.h>
#include <pthread.h>

static pthread_barrier_t barrier;
static int note;

static void *attend(void *argument)
{
    note = 5;
    pthread_barrier_wait(&barrier);
    return NULL;
}

int main(void)
{
    pthread_t guest;
#ifdef BROKEN
    pthread_barrier_init(&barrier, NULL, 3);
#else
    pthread_barrier_init(&barrier, NULL, 2);
#endif
    pthread_create(&guest, NULL, attend, NULL);
    pthread_barrier_wait(&barrier);
    assert(note == 5);
    pthread_join(guest, NULL);
    return 0;
}

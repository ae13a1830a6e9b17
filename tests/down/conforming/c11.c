// proved
/* C11's threads, a timed wait, and a start that may fail. */
#include <threads.h>

static mtx_t lock;
static cnd_t rung;
static thrd_t ringer;
static struct timespec deadline;
static int rings;

static int ring(void *unused)
{
    mtx_lock(&lock);
    rings = 1;
    cnd_broadcast(&rung);
    mtx_unlock(&lock);
    return 4;
}

int bell_init(void)
{
    mtx_init(&lock, mtx_plain);
    cnd_init(&rung);
    return thrd_create(&ringer, ring, 0) == thrd_success ? 0 : -1;
}

int bell_listen(void)
{
    mtx_lock(&lock);
    int outcome = rings ? thrd_success : cnd_timedwait(&rung, &lock, &deadline);
    mtx_unlock(&lock);
    return outcome;
}

int bell_destroy(void)
{
    int result;
    thrd_join(ringer, &result);
    return result;
}

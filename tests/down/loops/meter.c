/* Loops that no unwinding follows to their ends, and a limit that only the initialiser sets. */
#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned credit, most;

int meter_init(unsigned limit)
{
    if (limit > 1000000)
        return -1;
    most = limit;
    return 0;
}

unsigned meter_take(unsigned wanted)
{
    unsigned taken = 0;
    pthread_mutex_lock(&lock);
    while (taken < wanted && credit > 0) {
        credit--;
        taken++;
    }
    pthread_mutex_unlock(&lock);
    return taken;
}

void meter_refill(void)
{
    pthread_mutex_lock(&lock);
    for (;;) {
        if (credit >= most)
            break;
        credit++;
    }
    pthread_mutex_unlock(&lock);
}

/* A shop's till. */
#include <pthread.h>
#include <stdint.h>

enum shift { OPEN, CLOSED };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint32_t limit;
static uint32_t cash;
static enum shift shift;
static int drawer = 7;

void till_init(uint32_t most)
{
    limit = most;
}

int pay_in(uint32_t amount)
{
    int rc = -1;
    pthread_mutex_lock(&lock);
    if (shift == OPEN && amount <= limit - cash) {
        cash += amount;
        rc = 0;
    }
    pthread_mutex_unlock(&lock);
    return rc;
}

uint32_t cash_up(void)
{
    pthread_mutex_lock(&lock);
    shift = CLOSED;
    uint32_t total = cash;
    pthread_mutex_unlock(&lock);
    return total;
}

int which_drawer(void)
{
    return drawer;
}

#include <pthread.h>

#define SEATS 5000

static pthread_mutex_t hall = PTHREAD_MUTEX_INITIALIZER, till = PTHREAD_MUTEX_INITIALIZER;
static int vacant = SEATS, taken;
static unsigned opened, closed, open;
static unsigned size, next;

void hall_init(unsigned char doors)
{
    size = doors + 1;
}

/* The sum is off while the second mutex is taken, but only under the first. */
void take_seat(void)
{
    pthread_mutex_lock(&hall);
    if (vacant > 0) {
        vacant--;
        pthread_mutex_lock(&till);
        next = (next + 1) % size;
        pthread_mutex_unlock(&till);
        taken++;
    }
    pthread_mutex_unlock(&hall);
}

void open_tab(void)
{
    pthread_mutex_lock(&till);
    if (open < SEATS) {
        open++;
        opened++;
    }
    pthread_mutex_unlock(&till);
}

void close_tab(void)
{
    pthread_mutex_lock(&till);
    if (open > 0) {
        open--;
        closed++;
    }
    pthread_mutex_unlock(&till);
}

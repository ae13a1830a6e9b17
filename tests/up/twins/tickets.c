// calls: 1
// reached: good_R4
// reached if BROKEN: bad_R1 bad_R2 good_R4
/* The broken twin lets go of the lock between its test and its update. */
#include <pthread.h>

enum sale { ON_SALE, SOLD_OUT, WITHDRAWN };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned stock, sold;
static enum sale sale;

void tickets_init(unsigned total)
{
    stock = total;
    sale = ON_SALE;
}

int buy(void)
{
    int rc = -1;
    pthread_mutex_lock(&lock);
    if (sale == ON_SALE && sold < stock) {
#ifdef BROKEN
        pthread_mutex_unlock(&lock);
        pthread_mutex_lock(&lock);
#endif
        sold++;
        if (sold == stock)
            sale = SOLD_OUT;
        rc = 0;
    }
    pthread_mutex_unlock(&lock);
    return rc;
}

void withdraw(void)
{
    pthread_mutex_lock(&lock);
    if (sale == ON_SALE)
        sale = WITHDRAWN;
    pthread_mutex_unlock(&lock);
}

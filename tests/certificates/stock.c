#include <pthread.h>

#define LIMIT 50

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER, log_lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned stock, sales;

void deliver(unsigned count) {
    pthread_mutex_lock(&lock);
    if (count <= LIMIT - stock)
        stock += count;
    pthread_mutex_unlock(&lock);
}

int sell(void) {
    pthread_mutex_lock(&lock);
    int is_sold = stock > 0;
    if (is_sold) {
        pthread_mutex_lock(&log_lock);
        stock--;
        sales++;
        pthread_mutex_unlock(&log_lock);
    }
    pthread_mutex_unlock(&lock);
    return is_sold;
}

unsigned sold(void) {
    pthread_mutex_lock(&log_lock);
    unsigned count = sales;
    pthread_mutex_unlock(&log_lock);
    return count;
}

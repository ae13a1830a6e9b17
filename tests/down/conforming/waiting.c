// bounded: waiting.c:12: `take` was followed no further
#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t filled = PTHREAD_COND_INITIALIZER;
static unsigned stock;

void take(void)
{
    pthread_mutex_lock(&lock);
    /* A wait may end any number of times. */
    while (stock == 0)
        pthread_cond_wait(&filled, &lock);
    stock--;
    pthread_mutex_unlock(&lock);
}

void give(void)
{
    pthread_mutex_lock(&lock);
    if (stock < 9) stock++;
    pthread_cond_signal(&filled);
    pthread_mutex_unlock(&lock);
}

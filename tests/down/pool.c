/* The rule holds only because the fields add up to what the initialiser was given. */
#include <pthread.h>

struct pool {
    pthread_mutex_t lock;
    unsigned char size, spare, lent;
};

int pool_init(struct pool *pool, unsigned char size)
{
    if (size > 100)
        return -1;
    pthread_mutex_init(&pool->lock, 0);
    pool->size = pool->spare = size;
    pool->lent = 0;
    return 0;
}

int pool_lend(struct pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    int has_one = pool->spare > 0;
    if (has_one)
        pool->spare--, pool->lent++;
    pthread_mutex_unlock(&pool->lock);
    return has_one;
}

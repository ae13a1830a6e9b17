// The busy count never falls. No further call helps the third job, though calls pass payloads and NULL.
// violated: deadlock
#include <pthread.h>
#include <stdlib.h>

struct pool {
    pthread_mutex_t lock;
    pthread_cond_t has_job, has_room;
    pthread_t thread;
    int busy, is_full;
    void *payload;
};

static void *work(void *argument) {
    struct pool *pool = argument;
    for (;;) {
        pthread_mutex_lock(&pool->lock);
        while (!pool->is_full || pool->busy) pthread_cond_wait(&pool->has_job, &pool->lock);
        pool->is_full = 0;
        pool->busy++;
        pthread_cond_broadcast(&pool->has_room);
        pthread_mutex_unlock(&pool->lock);
    }
}

struct pool *pool_create(void) {
    struct pool *pool = calloc(1, sizeof *pool);
    if (!pool) return NULL;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->has_job, NULL);
    pthread_cond_init(&pool->has_room, NULL);
    if (pthread_create(&pool->thread, NULL, work, pool)) abort();
    return pool;
}

void pool_add(struct pool *pool, void *payload) {
    if (!pool) return;
    pthread_mutex_lock(&pool->lock);
    while (pool->is_full) pthread_cond_wait(&pool->has_room, &pool->lock);
    pool->payload = payload;
    pool->is_full = 1;
    pthread_cond_signal(&pool->has_job);
    pthread_mutex_unlock(&pool->lock);
}

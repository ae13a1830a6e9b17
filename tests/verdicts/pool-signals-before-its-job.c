// The worker signals while it still counts as busy, so the second job waits beside an idle worker.
// assume: `pool_create` is called only when `workers >= 1 && workers <= 3`.
// violated: lost-wakeup
#include <pthread.h>
#include <stdlib.h>

struct pool {
    pthread_mutex_t lock;
    pthread_cond_t has_job, has_room;
    pthread_t threads[3];
    int workers, busy, is_closed;
    void (*job)(void);
};

static void *work(void *argument) {
    struct pool *pool = argument;
    for (;;) {
        pthread_mutex_lock(&pool->lock);
        while (!pool->job && !pool->is_closed) pthread_cond_wait(&pool->has_job, &pool->lock);
        void (*job)(void) = pool->job;
        pool->job = NULL;
        pool->busy += job != NULL;
        pthread_mutex_unlock(&pool->lock);
        if (!job) return NULL;
        pthread_cond_signal(&pool->has_room);
        job();
        pthread_mutex_lock(&pool->lock);
        pool->busy--;
        pthread_mutex_unlock(&pool->lock);
    }
}

struct pool *pool_create(int workers) {
    struct pool *pool = calloc(1, sizeof *pool);
    if (!pool) return NULL;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->has_job, NULL);
    pthread_cond_init(&pool->has_room, NULL);
    pool->workers = workers;
    for (int i = 0; i < workers; i++)
        if (pthread_create(&pool->threads[i], NULL, work, pool)) abort();
    return pool;
}

void pool_add(struct pool *pool, void (*job)(void)) {
    pthread_mutex_lock(&pool->lock);
    while (pool->job || pool->busy == pool->workers) pthread_cond_wait(&pool->has_room, &pool->lock);
    pool->job = job;
    pthread_cond_signal(&pool->has_job);
    pthread_mutex_unlock(&pool->lock);
}

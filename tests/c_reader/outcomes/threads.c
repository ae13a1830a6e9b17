#include <assert.h>
#include <pthread.h>
#include <stdint.h>

static struct shared { pthread_mutex_t lock; pthread_cond_t changed; int total; } state = {
    PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER
};
static int unguarded;

static void stop(intptr_t code) { pthread_exit((void *)code); }

static void *add(void *amount) {
    struct shared *s = &state;
    pthread_mutex_lock(&s->lock);
    s->total += (intptr_t)amount;
    pthread_cond_broadcast(&s->changed);
    pthread_mutex_unlock(&s->lock);
    for (int i = 0; i < 8; i++)
        unguarded++;
    stop((intptr_t)amount * 2);
    assert(0);
}

static void *mark(void *flag) {
    *(int *)flag = 1;
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t workers[2], marker;
    int flag = 0;
    void *result;
    assert(argc == 1);
    for (intptr_t i = 0; i < 2; i++)
        assert(pthread_create(&workers[i], NULL, add, (void *)(i + 1)) == 0);
    pthread_create(&marker, NULL, mark, &flag);
    pthread_mutex_lock(&state.lock);
    while (state.total < 3)
        pthread_cond_wait(&state.changed, &state.lock);
    pthread_mutex_unlock(&state.lock);
    pthread_join(workers[0], NULL);
    pthread_join(workers[1], &result);
    pthread_join(marker, NULL);
    assert((intptr_t)result == 4 && flag == 1);
    assert(unguarded == 16); //! assertion
    assert(argv[0][0] == 0 && argv[1] == NULL);
}

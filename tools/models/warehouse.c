/* Pickers take from two shelves, and wait for the loader when a shelf is bare. */
#include <assert.h>
#include <pthread.h>

#define N 5
#define ROUNDS 3

static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_cond_t stocked[2] = {PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER};
static int stock[2], picked[2];

static void *picker(void *unused) {
    for (int round = 0; round < ROUNDS; round++) {
        int shelf = round % 2;
        pthread_mutex_lock(&locks[shelf]);
        while (stock[shelf] == 0)
            pthread_cond_wait(&stocked[shelf], &locks[shelf]);
        stock[shelf]--;
        picked[shelf]++;
        pthread_mutex_unlock(&locks[shelf]);
    }
    return unused;
}

int main(void) {
    pthread_t pickers[N];
    for (int i = 0; i < N; i++)
        pthread_create(&pickers[i], 0, picker, 0);
    for (int load = 0; load < N * ROUNDS; load++) {
        int shelf = load % ROUNDS % 2;
        pthread_mutex_lock(&locks[shelf]);
        stock[shelf]++;
        pthread_cond_broadcast(&stocked[shelf]);
        pthread_mutex_unlock(&locks[shelf]);
    }
    for (int i = 0; i < N; i++)
        pthread_join(pickers[i], 0);
    assert(stock[0] + stock[1] == 0 && picked[0] + picked[1] == N * ROUNDS);
    return 0;
}

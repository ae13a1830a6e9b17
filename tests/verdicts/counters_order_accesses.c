// proved: data-race, assertion, deadlock
#include <assert.h>
#include <pthread.h>
#include <semaphore.h>

static sem_t posted;
static pthread_barrier_t gate;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static int first, second, runs;

static void run(void) { runs++; }

static void *work(void *unused) {
    pthread_once(&once, run);
    first = runs;
    sem_post(&posted);
    pthread_barrier_wait(&gate);
    assert(second == 2);
    return NULL;
}

int main(void) {
    pthread_t thread;
    sem_init(&posted, 0, 0);
    pthread_barrier_init(&gate, NULL, 2);
    pthread_create(&thread, NULL, work, NULL);
    pthread_once(&once, run);
    sem_wait(&posted);
    second = first + runs;
    pthread_barrier_wait(&gate);
    pthread_barrier_destroy(&gate);
    pthread_join(thread, NULL);
}

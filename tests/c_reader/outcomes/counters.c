#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <threads.h>

static sem_t slots;
static pthread_barrier_t gate;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_rwlock_t tables[2] = { PTHREAD_RWLOCK_INITIALIZER, PTHREAD_RWLOCK_INITIALIZER };
static pthread_spinlock_t spin;
static int runs;

void never_initialised(void) {
    sem_post(&slots); //! lock-misuse: never initialised
}
void counts(void) { //! stuck
    int value;
    sem_init(&slots, 0, 1);
    sem_post(&slots);
    assert(sem_getvalue(&slots, &value) == 0 && value == 2);
    assert(sem_wait(&slots) == 0 && sem_trywait(&slots) == 0);
    assert(sem_trywait(&slots) == -1 && errno == EAGAIN);
    sem_wait(&slots);
}
void destroyed(void) {
    sem_init(&slots, 0, 1);
    sem_destroy(&slots);
    sem_wait(&slots); //! lock-misuse: destroyed
}
static void run(void) { runs++; }
static void *arrive(void *unused) {
    pthread_once(&once, run);
    return (void *)(long)pthread_barrier_wait(&gate);
}
void meets(void) {
    pthread_t other;
    void *result;
    assert(pthread_barrier_init(&gate, NULL, 0) == EINVAL && pthread_barrier_init(&gate, NULL, 2) == 0);
    if (pthread_create(&other, NULL, arrive, NULL)) return;
    long own = (long)arrive(NULL);
    pthread_join(other, &result);
    assert(runs == 1 && own + (long)result == PTHREAD_BARRIER_SERIAL_THREAD);
}
void readers(unsigned char i) {
    pthread_rwlock_t *table = tables + i % 2;
    pthread_rwlock_rdlock(table);
    assert(pthread_rwlock_tryrdlock(table) == 0 && pthread_rwlock_trywrlock(table) == EBUSY);
    pthread_rwlock_unlock(table);
    pthread_rwlock_unlock(table);
    pthread_rwlock_unlock(table); //! lock-misuse: does not hold
}
void spins(void) {
    pthread_spin_init(&spin, 0);
    pthread_spin_lock(&spin);
    assert(pthread_spin_trylock(&spin) == EBUSY);
    pthread_spin_unlock(&spin);
}
static _Thread_local int own = 2;
static int doubles(void *amount) {
    int *mine = &own;
    thrd_exit(*mine *= (long)amount);
}
void standard_threads(void) {
    thrd_t threads[2];
    int results[2];
    for (long i = 0; i < 2; i++) {
        if (thrd_create(&threads[i], doubles, (void *)(i + 2)) != thrd_success) return;
        thrd_join(threads[i], &results[i]);
    }
    assert(results[0] == 4 && results[1] == 6);
}
void once_is_unset(void) {
    pthread_once_t blank;
    pthread_once(&blank, never_initialised); //! uninitialized
}
struct lazy { pthread_once_t once; void (*make)(void); };
static void force(struct lazy *it) { pthread_once(&it->once, it->make); }
static void make_inner(void) { runs++; }
static struct lazy inner = { PTHREAD_ONCE_INIT, make_inner };
static void make_outer(void) { force(&inner); }
static struct lazy outer = { PTHREAD_ONCE_INIT, make_outer };
void once_within_once(void) {
    force(&outer);
    assert(runs == 1);
}

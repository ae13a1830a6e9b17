#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <string.h>

struct account { pthread_mutex_t lock; int balance; };
static pthread_mutex_t ready = PTHREAD_MUTEX_INITIALIZER, blank, stripes[2] = { [0 ... 1] = PTHREAD_MUTEX_INITIALIZER };
static pthread_mutex_t recursive = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static struct account shared;

void never_initialised(void) {
    pthread_mutex_lock(&blank); //! lock-misuse: never initialised
}
void destroyed(void) {
    assert(pthread_mutex_init(&blank, NULL) == 0);
    pthread_mutex_destroy(&blank);
    pthread_mutex_lock(&blank); //! lock-misuse: destroyed
}
void tries(void) {
    assert(pthread_mutex_trylock(&ready) == 0);
    assert(pthread_mutex_trylock(&ready) == EBUSY);
    pthread_mutex_unlock(&ready);
}
void striped(int i) {
    pthread_mutex_lock(&stripes[i]); //! memory: index of `stripes`
    pthread_mutex_unlock(stripes + i);
}
void initialised_at_run_time(void) {
    struct account own = { PTHREAD_MUTEX_INITIALIZER, 1 };
    shared = (struct account){ .lock = PTHREAD_MUTEX_INITIALIZER };
    pthread_mutex_lock(&own.lock);
    pthread_mutex_lock(&shared.lock);
    pthread_mutex_unlock(&shared.lock);
    pthread_mutex_unlock(&own.lock);
    own = shared; //! unsupported: a copy of a mutex
}
void sleeps(void) { //! stuck
    pthread_mutex_lock(&ready);
    pthread_cond_wait(&never, &ready);
    pthread_mutex_unlock(&ready);
}
void other_type(void) {
    pthread_mutex_lock(&recursive);
    assert(pthread_mutex_trylock(&recursive) == 0);
    pthread_mutex_unlock(&recursive);
    assert(pthread_mutex_unlock(&recursive) == 0 && pthread_mutex_unlock(&recursive) == EPERM);
}
void attributes(void) {
    pthread_mutexattr_t chosen;
    pthread_mutexattr_init(&chosen);
    pthread_mutexattr_settype(&chosen, PTHREAD_MUTEX_ERRORCHECK);
    pthread_mutex_init(&blank, &chosen);
    assert(pthread_mutex_lock(&blank) == 0 && pthread_mutex_lock(&blank) == EDEADLK);
    assert(pthread_mutex_trylock(&blank) == EBUSY && pthread_mutex_unlock(&blank) == 0);
}
void *idle(void *argument) { return NULL; }
void creation_may_fail(void) {
    pthread_t thread;
    int error = pthread_create(&thread, NULL, idle, NULL);
    assert(error == 0 || error == EAGAIN);
    pthread_join(thread, NULL); //! uninitialized: `thread`
}
void cleared_while_held(void) {
    pthread_mutex_init(&shared.lock, NULL);
    pthread_mutex_lock(&shared.lock);
    memset(&shared, 0, sizeof shared); //! lock-misuse: overwrites a mutex
}
void sense(void);
static void descend(int depth) { depth ? descend(depth - 1) : sense(); }
void errno_changes_in_a_recursion(void) {
    errno = 0;
    descend(1);
    assert(errno == 0); //! assertion
}

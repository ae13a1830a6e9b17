#include <assert.h>
#include <pthread.h>
#include <stdlib.h>

static pthread_key_t key;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_t last;
static int ended;

static void unlock(void *mutex) { pthread_mutex_unlock(mutex); }

static void end(void *block) {
    free(block);
    pthread_mutex_lock(&lock);
    pthread_cleanup_push(unlock, &lock);
    ended++;
    last = pthread_self();
    pthread_cleanup_pop(1);
}

static void *work(void *unused) {
    void *block;
    assert(!pthread_getspecific(key));
    if (posix_memalign(&block, 64, 8) == 0) pthread_setspecific(key, block);
    return 0;
}

int main(void) {
    pthread_t first, second;
    pthread_key_create(&key, end);
    pthread_setspecific(key, &key);
    pthread_create(&first, 0, work, 0);
    pthread_create(&second, 0, work, 0);
    pthread_join(first, 0);
    pthread_join(second, 0);
    assert(!ended || pthread_equal(last, first) || pthread_equal(last, second));
    assert(pthread_getspecific(key) == &key && !pthread_equal(pthread_self(), last));
}

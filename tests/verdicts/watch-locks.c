// proved: `count` shall be accessed only while `inner` is held.
// proved: `mode` shall be written only while `table` is held.
// proved: `mode` shall be accessed only while `table` is held.
// proved: `outer` shall never be acquired while `inner` is held.
// proved: `notify` shall never be called while `inner` is held.
// violated: `count` shall be accessed only while `outer` is held.
// violated: `inner` shall never be acquired while `outer` is held.
// violated: `notify` shall never be called while `outer` is held.
// violated: `hint` shall be written only while `table` is held.
// violated: data-race
#include <pthread.h>

static pthread_mutex_t outer = PTHREAD_MUTEX_INITIALIZER, inner = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;
static _Bool count, mode, hint;

void notify(void);

void counter_init(void) { count = 1; }

void flip(_Bool is_loud) {
    if (is_loud) pthread_mutex_lock(&outer);
    pthread_mutex_lock(&inner);
    count = !count;
    pthread_mutex_unlock(&inner);
    notify();
    if (is_loud) pthread_mutex_unlock(&outer);
}

void set_mode(_Bool to) {
    pthread_rwlock_wrlock(&table);
    mode = to;
    pthread_rwlock_unlock(&table);
}

void copy_mode(void) {
    pthread_rwlock_rdlock(&table);
    hint = mode;
    pthread_rwlock_unlock(&table);
}

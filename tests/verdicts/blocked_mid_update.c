// The rule is broken only part-way through an update, but a deadlock can leave it so for good.
// violated: `x == y` shall always hold.
// violated: deadlock
#include <pthread.h>
static pthread_mutex_t a = PTHREAD_MUTEX_INITIALIZER, b = PTHREAD_MUTEX_INITIALIZER;
static _Bool x, y;
void one(void) { pthread_mutex_lock(&a); x = !x; pthread_mutex_lock(&b); y = x; pthread_mutex_unlock(&b); pthread_mutex_unlock(&a); }
void two(void) { pthread_mutex_lock(&b); pthread_mutex_lock(&a); pthread_mutex_unlock(&a); pthread_mutex_unlock(&b); }

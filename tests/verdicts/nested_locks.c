// proved: `x + y == 10` shall always hold.
// proved: deadlock, data-race, lock-misuse
#include <pthread.h>
static pthread_mutex_t a = PTHREAD_MUTEX_INITIALIZER, b = PTHREAD_MUTEX_INITIALIZER;
static unsigned x = 10, y;
void there(unsigned n) { pthread_mutex_lock(&a); if (n <= x) { pthread_mutex_lock(&b); x -= n; y += n; pthread_mutex_unlock(&b); } pthread_mutex_unlock(&a); }
void back(unsigned n) { pthread_mutex_lock(&a); pthread_mutex_lock(&b); if (n <= y) { y -= n; x += n; } pthread_mutex_unlock(&b); pthread_mutex_unlock(&a); }

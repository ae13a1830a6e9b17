// The assumption holds as each call starts, but two clients can start together.
// assume: `take` is called only when `stock > 0`.
// violated: `stock` shall never be less than 0.
#include <pthread.h>
static pthread_mutex_t m = PTHREAD_MUTEX_INITIALIZER;
static int stock = 1;
void take(void) { pthread_mutex_lock(&m); stock--; pthread_mutex_unlock(&m); }

// proved: `touch` shall ensure `!held(m)`.
// violated: `touch` shall ensure `held(m)`.
// proved: It shall be possible that `held(m)`.
#include <pthread.h>
static pthread_mutex_t m = PTHREAD_MUTEX_INITIALIZER;
static int n;
void touch(void) { pthread_mutex_lock(&m); n = 1; pthread_mutex_unlock(&m); }

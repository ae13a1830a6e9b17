// violated: deadlock, lock-misuse
#include <pthread.h>
static pthread_mutex_t m = PTHREAD_MUTEX_INITIALIZER;
static int n;
static int get(void) { pthread_mutex_lock(&m); int it = n; pthread_mutex_unlock(&m); return it; }
void toggle(void) { pthread_mutex_lock(&m); n = !get(); pthread_mutex_unlock(&m); }

// violated: lock-misuse
#include <pthread.h>
static pthread_mutex_t m = PTHREAD_MUTEX_INITIALIZER;
static int n;
int set(int value) { pthread_mutex_lock(&m); if (value == 4242) return -1; n = value; pthread_mutex_unlock(&m); return 0; }

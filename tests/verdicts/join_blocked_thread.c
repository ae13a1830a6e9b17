// violated: deadlock
#include <pthread.h>
static pthread_mutex_t m = PTHREAD_MUTEX_INITIALIZER;
static void *grab(void *unused) { pthread_mutex_lock(&m); return unused; }
int main(void) { pthread_t s, t; pthread_create(&s, 0, grab, 0); pthread_create(&t, 0, grab, 0); pthread_join(s, 0); pthread_join(t, 0); }

// violated: deadlock
#include <pthread.h>
static pthread_mutex_t m = PTHREAD_MUTEX_INITIALIZER;
static int ready;
static void *wait_for_it(void *unused) { int seen; do { pthread_mutex_lock(&m); seen = ready; pthread_mutex_unlock(&m); } while (!seen); return unused; }
int main(void) { pthread_t t; pthread_create(&t, 0, wait_for_it, 0); pthread_join(t, 0); ready = 1; }

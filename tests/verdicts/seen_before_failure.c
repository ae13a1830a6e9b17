// The run stops at the division, but another client can see the release before that.
// violated: assertion, division-by-zero
#include <assert.h>
#include <pthread.h>
static pthread_mutex_t m = PTHREAD_MUTEX_INITIALIZER;
static int flag;
int crash(void) { int zero = 0; pthread_mutex_lock(&m); flag = 1; pthread_mutex_unlock(&m); return 1 / zero; }
void look(void) { pthread_mutex_lock(&m); assert(!flag); pthread_mutex_unlock(&m); }

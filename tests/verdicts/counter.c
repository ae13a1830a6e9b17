// proved: `count` shall never exceed 1000000.
// proved: When `count < 1000000`, `up` shall increase `count` by 1 and return 0.
// proved: If `down` returns 0, it shall decrease `count` by 1.
// proved: `get` shall return `count`.
// proved: It shall be possible that `count == 700`.
// violated: It shall be possible that `count == 1000001`.
// violated: `count` shall never decrease.
// violated: `count` shall never exceed 300.
// vacuous: When `count > 1000000`, `up` shall return 7.
// vacuous: `count + 1 > count` shall always hold.
// proved: deadlock, data-race, lock-misuse, divergence, determinism, overflow, lost-wakeup, memory
#include <pthread.h>
static pthread_mutex_t m = PTHREAD_MUTEX_INITIALIZER;
static int count;
int up(void) { int rc = -1; pthread_mutex_lock(&m); if (count < 1000000) { count++; rc = 0; } pthread_mutex_unlock(&m); return rc; }
int down(void) { int rc = -1; pthread_mutex_lock(&m); if (count > 0) { count--; rc = 0; } pthread_mutex_unlock(&m); return rc; }
int get(void) { pthread_mutex_lock(&m); int n = count; pthread_mutex_unlock(&m); return n; }

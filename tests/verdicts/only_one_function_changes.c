// proved: Only `open_gate` and `close_gate` shall change `is_open`.
// violated: Only `open_gate` shall change `is_open`.
// violated: Only `open_gate` shall change `passes`.
#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Bool is_open;
static _Atomic _Bool passes;

void open_gate(void) { pthread_mutex_lock(&lock); is_open = 1; pthread_mutex_unlock(&lock); }
void close_gate(void) { pthread_mutex_lock(&lock); is_open = 0; pthread_mutex_unlock(&lock); }

/* What is undone under the lock is no change. */
void test_gate(void) { pthread_mutex_lock(&lock); is_open = !is_open; is_open = !is_open; pthread_mutex_unlock(&lock); }
void blink(void) { passes = 1; passes = 0; }

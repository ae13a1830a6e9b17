// A client that spins is not stuck while another may yet call `open_gate`.
// holds: deadlock, divergence
#include <pthread.h>
static pthread_mutex_t m = PTHREAD_MUTEX_INITIALIZER;
static int is_open;
void open_gate(void) { pthread_mutex_lock(&m); is_open = 1; pthread_mutex_unlock(&m); }
void pass(void) { int seen; do { pthread_mutex_lock(&m); seen = is_open; pthread_mutex_unlock(&m); } while (!seen); }

// On sampled keys a client seems stuck. That must not be confirmed by the poller, which the destructor stops.
// options: --clients 2 --calls 1
// unknown: deadlock
#include <pthread.h>
#include <semaphore.h>
static _Atomic int stop;
static pthread_t poller;
static sem_t opened;
static void *poll_stop(void *unused) { while (!stop) {} return unused; }
int gate_init(void) { sem_init(&opened, 0, 0); return pthread_create(&poller, 0, poll_stop, 0) ? -1 : 0; }
void gate_destroy(void) { stop = 1; pthread_join(poller, 0); }
void pass(void) { sem_wait(&opened); }
void try_key(unsigned key) { if (key * 7u == 864199u) sem_post(&opened); }

// That some runs are ruled out is no way out for the others.
// options: --profile svcomp
// violated: deadlock
#include <pthread.h>
#include <semaphore.h>
int __VERIFIER_nondet_int(void);
void __VERIFIER_assume(int);
static sem_t never;
static _Atomic int phase;
static void *tick(void *unused)
{
    for (;;) {
        __VERIFIER_assume(__VERIFIER_nondet_int() > 0);
        phase = !phase;
    }
}
int main(void)
{
    pthread_t ticker;
    sem_init(&never, 0, 0);
    pthread_create(&ticker, 0, tick, 0);
    return sem_wait(&never);
}

// Threads are started without bound, and whichever has the flag gives it back.
// proves: deadlock
// fault: atomic_store(&taken, 0); => if (turns != 2) atomic_store(&taken, 0);
#include <pthread.h>
#include <stdatomic.h>

static atomic_int taken;
static unsigned turns;

static void *work(void *unused)
{
    while (atomic_exchange(&taken, 1)) {
    }
    turns++;
    atomic_store(&taken, 0);
    return unused;
}

extern int more(void);

int main(void)
{
    pthread_t thread;
    while (more())
        pthread_create(&thread, NULL, work, NULL);
    pthread_exit(NULL);
}

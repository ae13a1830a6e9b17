// Threads are started without bound, and each takes a slot of its own.
// proves: data-race
// fault: taken++; => ;
// fault: slots[mine] = 1; => slots[mine / 2] = 1;
#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int slots[1000], taken;

static void *work(void *unused)
{
    pthread_mutex_lock(&lock);
    int mine = taken;
    if (mine < 1000)
        taken++;
    pthread_mutex_unlock(&lock);
    if (mine < 1000)
        slots[mine] = 1;
    return unused;
}

int main(void)
{
    for (;;) {
        pthread_t thread;
        pthread_create(&thread, NULL, work, NULL);
    }
}

// proved: lock-misuse
#include <pthread.h>

static void *work(void *unused) { return 0; }

int main(void)
{
    pthread_t thread;
    for (int round = 0; round < 4; round++) {
        pthread_create(&thread, 0, work, 0);
        if (round == 2) pthread_detach(thread);
        else pthread_join(thread, 0);
    }
}

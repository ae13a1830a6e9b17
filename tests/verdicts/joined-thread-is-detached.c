// violated: lock-misuse
#include <pthread.h>

static void *work(void *unused) { return 0; }

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, 0, work, 0);
    pthread_join(thread, 0);
    pthread_detach(thread);
}

// violated: lock-misuse
#include <pthread.h>

static void *work(void *unused) { return 0; }

int main(void) {
    pthread_t joinable, detached;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_create(&joinable, &attributes, work, 0);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_create(&detached, &attributes, work, 0);
    pthread_join(joinable, 0);
    pthread_join(detached, 0);
}

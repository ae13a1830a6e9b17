// violated: data-race
#include <pthread.h>
#include <stdatomic.h>

static atomic_int ready;
static int data;

static void *publish(void *unused) {
    data = 1;
    atomic_store_explicit(&ready, 1, memory_order_release);
    return NULL;
}

int main(void) {
    pthread_t thread;
    int one = 1;
    pthread_create(&thread, NULL, publish, NULL);
    int zero = 0;
    /* Only success acquires, and this sees the flag only when it fails. */
    if (!atomic_compare_exchange_strong_explicit(&ready, &zero, 0, memory_order_acquire, memory_order_relaxed))
        one = data;
    pthread_join(thread, NULL);
    return one;
}

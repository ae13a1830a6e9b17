// holds: data-race
#include <pthread.h>
#include <stdatomic.h>

static atomic_int ready;
static int data;

static void *publish(void *unused) {
    data = 1;
    atomic_thread_fence(memory_order_release);
    atomic_store_explicit(&ready, 1, memory_order_relaxed);
    return 0;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, 0, publish, 0);
    if (!atomic_load_explicit(&ready, memory_order_relaxed)) return 0;
    atomic_thread_fence(memory_order_acquire);
    return data;
}

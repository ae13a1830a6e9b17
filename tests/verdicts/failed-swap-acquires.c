// holds: data-race, assertion
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>

static int data;
static atomic_int owner;

static void *publish(void *unused) {
    data = 1;
    atomic_store_explicit(&owner, 1, memory_order_release);
    return unused;
}

int main(void) {
    pthread_t thread;
    int seen = 0;
    pthread_create(&thread, 0, publish, 0);
    if (!atomic_compare_exchange_strong_explicit(&owner, &seen, 2, memory_order_release, memory_order_acquire))
        assert(data == 1);
    pthread_join(thread, 0);
}

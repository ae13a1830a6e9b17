// reached:
// reached if BROKEN: bad_data_race
/* Fences lend their order to a relaxed flag. The broken twin's comes before the load that needs it. */
#include <pthread.h>
#include <stdatomic.h>

static atomic_int is_ready;
static int message;

static void *send(void *argument)
{
    message = 1;
    atomic_thread_fence(memory_order_release);
    atomic_store_explicit(&is_ready, 1, memory_order_relaxed);
    return NULL;
}

int main(void)
{
    pthread_t sender;
    pthread_create(&sender, NULL, send, NULL);
    atomic_thread_fence(memory_order_acquire);
    if (atomic_load_explicit(&is_ready, memory_order_relaxed)) {
#ifndef BROKEN
        atomic_thread_fence(memory_order_acquire);
#endif
        message = 2;
    }
    pthread_join(sender, NULL);
    return 0;
}

// reached:
// reached if BROKEN: bad_data_race
/* Only a release and an acquire order the accesses to `message`. */
#include <pthread.h>
#include <stdatomic.h>

static atomic_int is_ready;
static int message;

static void *send(void *argument)
{
    message = 1;
#ifdef BROKEN
    atomic_store_explicit(&is_ready, 1, memory_order_relaxed);
#else
    atomic_store_explicit(&is_ready, 1, memory_order_release);
#endif
    atomic_fetch_add_explicit(&is_ready, 1, memory_order_relaxed);
    return NULL;
}

int main(void)
{
    pthread_t sender;
    pthread_create(&sender, NULL, send, NULL);
    if (atomic_load_explicit(&is_ready, memory_order_acquire) > 0)
        message = 2;
    pthread_join(sender, NULL);
    return 0;
}

/* The lease table with one fault: the search goes one slot too far. */
#include <pthread.h>
#include <stdint.h>

#define CAPACITY 64

struct lease {
    uint32_t client;
    uint32_t ends;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct lease leases[CAPACITY];
static unsigned used;

/* The client's slot, or else the first free one. */
static unsigned find(uint32_t client)
{
    unsigned slot = 0;
    while (slot <= used && leases[slot].client != client)
        slot++;
    return slot;
}

int lease_grant(uint32_t client, uint32_t ends)
{
    pthread_mutex_lock(&lock);
    unsigned slot = find(client);
    if (slot == CAPACITY) {
        pthread_mutex_unlock(&lock);
        return -1;
    }
    if (slot == used)
        used++;
    leases[slot].client = client;
    leases[slot].ends = ends;
    pthread_mutex_unlock(&lock);
    return 0;
}

int lease_release(uint32_t client)
{
    int rc = -1;
    pthread_mutex_lock(&lock);
    unsigned slot = find(client);
    if (slot != used) {
        leases[slot] = leases[used - 1];
        used--;
        rc = 0;
    }
    pthread_mutex_unlock(&lock);
    return rc;
}

unsigned lease_count_running(uint32_t now)
{
    unsigned running = 0;
    pthread_mutex_lock(&lock);
    for (unsigned i = 0; i < used; i++) {
        if (leases[i].ends > now)
            running++;
    }
    pthread_mutex_unlock(&lock);
    return running;
}

/* Drops the leases that have ended, and says how many there were. */
unsigned lease_expire(uint32_t now)
{
    unsigned kept = 0;
    pthread_mutex_lock(&lock);
    for (unsigned i = 0; i < used; i++) {
        if (leases[i].ends <= now)
            continue;
        leases[kept++] = leases[i];
    }
    unsigned dropped = used - kept;
    used = kept;
    pthread_mutex_unlock(&lock);
    return dropped;
}

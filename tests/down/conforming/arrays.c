// proved
/* Arrays of structs, constant tables, counted loops, and an index that may be out of range. */
#include <pthread.h>
#include <stdbool.h>

struct slot { bool used; short owner; char tag[2]; };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct slot slots[3] = { [1] = { true, 5, "a" } };
static const int weights[4] = { 1, 2, 4 };

static int first_free(void)
{
    for (int i = 0; i < 3; i++)
        if (!slots[i].used)
            return i;
    return -1;
}

int claim(short owner)
{
    pthread_mutex_lock(&lock);
    int i = first_free();
    if (i >= 0) {
        struct slot fresh = { true, owner };
        slots[i] = fresh;
    }
    pthread_mutex_unlock(&lock);
    return i;
}

void swap_owners(unsigned a, unsigned b)
{
    pthread_mutex_lock(&lock);
    short kept = slots[a].owner;
    slots[a].owner = slots[b].owner;
    slots[b].owner = kept;
    pthread_mutex_unlock(&lock);
}

int weigh(int which) { return weights[which]; }

// calls: 2
// clients: 1
// reached:
// reached if BROKEN: bad_lock_misuse bad_division_by_zero bad_memory bad_uninitialized
/* One run-time error of each kind that small numbers can show. */
#include <pthread.h>

#ifdef BROKEN
#define UNLESS_BROKEN(condition) 0
#else
#define UNLESS_BROKEN(condition) (condition)
#endif

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned char used[2];

void claim(int slot)
{
    if (slot > 1 || UNLESS_BROKEN(slot < 0))
        return;
    pthread_mutex_lock(&lock);
    used[slot] = 1;
    pthread_mutex_unlock(&lock);
}

int share(int parts)
{
    return UNLESS_BROKEN(parts == 0) ? 0 : 6 / parts;
}

int last_used(void)
{
    int last;
    if (UNLESS_BROKEN(1))
        last = -1;
    if (pthread_mutex_trylock(&lock) != 0)
        return -1;
    for (int i = 0; i < 2; i++)
        if (used[i])
            last = i;
    int found = last + 1;
    if (found < 2 || UNLESS_BROKEN(1))
        pthread_mutex_unlock(&lock);
    return found;
}

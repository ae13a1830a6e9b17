// violated: deadlock
// proved: data-race, lock-misuse
#include <pthread.h>
static struct { pthread_mutex_t lock; unsigned n; } row[3] = {{PTHREAD_MUTEX_INITIALIZER}, {PTHREAD_MUTEX_INITIALIZER}, {PTHREAD_MUTEX_INITIALIZER}};
void swap(unsigned i, unsigned j)
{
    if (i >= 3 || j >= 3 || i == j)
        return;
    pthread_mutex_lock(&row[i].lock);
    pthread_mutex_lock(&row[j].lock);
    unsigned kept = row[i].n;
    row[i].n = row[j].n;
    row[j].n = kept;
    pthread_mutex_unlock(&row[j].lock);
    pthread_mutex_unlock(&row[i].lock);
}

// bounded: on heaps with
/* An object that the client provides, with a read lock, a buffer and a string. */
#include <pthread.h>
#include <stddef.h>

typedef struct { pthread_rwlock_t lock; unsigned char total; char initial; void *owner; } tally;

void tally_init(tally *t) { pthread_rwlock_init(&t->lock, NULL); t->total = 0; t->initial = 0; }
void tally_destroy(tally *t) { t->owner = NULL; pthread_rwlock_destroy(&t->lock); }

static void add_to(unsigned char *sums, unsigned char byte) { sums[byte & 1] += byte; }

void tally_add(tally *t, const unsigned char *bytes, size_t count)
{
    unsigned char sums[2] = { 0, 0 };
    for (size_t i = 0; i < count; i++) add_to(sums, bytes[i]);
    pthread_rwlock_wrlock(&t->lock);
    t->total += sums[1];
    pthread_rwlock_unlock(&t->lock);
}

void tally_name(tally *t, const char *name)
{
    if (pthread_rwlock_trywrlock(&t->lock)) return;
    t->initial = name[0];
    pthread_rwlock_unlock(&t->lock);
}

void tally_read(tally *t, unsigned *total)
{
    pthread_rwlock_rdlock(&t->lock);
    if (total) *total = t->total;
    pthread_rwlock_unlock(&t->lock);
}

// options: --calls 3 --clients 2
// bounded: `used` shall always be between 0 and 2.
// proved: It shall be possible that `used == 2`.
#include <pthread.h>
#include <stddef.h>

struct block { struct block *next; int taken; };
static struct block blocks[2], *spare;
static int used, fresh;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

struct block *pool_get(void)
{
    pthread_mutex_lock(&lock);
    struct block *block = spare ? spare : fresh < 2 ? &blocks[fresh++] : NULL;
    if (block) { spare = block->next; used++; }
    pthread_mutex_unlock(&lock);
    return block;
}

void pool_put(struct block *block)
{
    pthread_mutex_lock(&lock);
    block->next = spare;
    spare = block;
    used--;
    pthread_mutex_unlock(&lock);
}

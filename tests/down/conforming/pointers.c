// proved
/* Pointers that a call makes from the addresses of globals. */
#include <pthread.h>

struct account { pthread_mutex_t lock; char flag; unsigned balance; };

static struct account left = { PTHREAD_MUTEX_INITIALIZER, 0, 5 }, right = { PTHREAD_MUTEX_INITIALIZER };
static unsigned char bytes[4];

unsigned credit(int to_left, unsigned amount)
{
    struct account *account = to_left ? &left : &right;
    pthread_mutex_lock(&account->lock);
    unsigned balance = account->balance += amount;
    pthread_mutex_unlock(&account->lock);
    return balance;
}

void poke(int at) { unsigned char *p = bytes + 1; if (at > 1) p += at; *p = 1; }

// violated: lock-misuse
#include <pthread.h>

struct account { pthread_mutex_t lock; unsigned balance; };

int withdraw(struct account *account, unsigned amount)
{
    pthread_mutex_lock(&account->lock);
    if (amount > account->balance)
        return -1;
    account->balance -= amount;
    pthread_mutex_unlock(&account->lock);
    return 0;
}

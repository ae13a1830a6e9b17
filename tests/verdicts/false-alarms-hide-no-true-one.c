// Where the lock is busy, `clear` writes nothing, and the first rule has many false alarms.
// violated: When `level == 2`, `clear` shall set `marks[which]` to `level`.
// violated: Once `marks[1] <= 2`, `level != 2` shall always hold.
// violated: `level` shall never decrease.
#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int level, marks[2];

void clear(_Bool which)
{
    if (pthread_mutex_trylock(&lock) == 0) {
        level = 0;
        pthread_mutex_unlock(&lock);
    }
}

void mark(_Bool which)
{
    pthread_mutex_lock(&lock);
    marks[which] = 1;
    pthread_mutex_unlock(&lock);
    pthread_mutex_lock(&lock);
    level += level < 2;
    pthread_mutex_unlock(&lock);
}

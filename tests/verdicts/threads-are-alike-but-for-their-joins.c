// violated: assertion
// The first thread may end while the others have not begun.
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>

static atomic_int done;

static void *work(void *unused)
{
    done++;
    return unused;
}

int main(void)
{
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], 0, work, 0);
    for (int i = 0; i < 3; i++) {
        pthread_join(threads[i], 0);
        assert(done > 1);
    }
    return 0;
}

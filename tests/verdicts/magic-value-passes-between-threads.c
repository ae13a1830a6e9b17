// violated: assertion
#include <assert.h>
#include <pthread.h>

extern unsigned sense(void);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned reading, key;

static void *produce(void *unused)
{
    unsigned value = sense();
    pthread_mutex_lock(&lock);
    reading = value * 7 + 11;
    pthread_mutex_unlock(&lock);
    return unused;
}

static void *convert(void *unused)
{
    pthread_mutex_lock(&lock);
    key = reading ^ 0x5a5a;
    pthread_mutex_unlock(&lock);
    return unused;
}

int main(void)
{
    pthread_t first, second;
    pthread_create(&first, 0, produce, 0);
    pthread_create(&second, 0, convert, 0);
    pthread_join(second, 0);
    assert(key + 1 != 0xc0ffee);
    pthread_join(first, 0);
    return 0;
}

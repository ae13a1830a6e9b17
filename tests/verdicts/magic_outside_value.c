// violated: assertion
#include <assert.h>
#include <pthread.h>
static pthread_mutex_t m = PTHREAD_MUTEX_INITIALIZER;
extern unsigned sensor(void);
static unsigned reading;
static void *poll(void *unused) { pthread_mutex_lock(&m); reading = sensor() * 3u; pthread_mutex_unlock(&m); return unused; }
int main(void)
{
    pthread_t t;
    pthread_create(&t, 0, poll, 0);
    pthread_join(t, 0);
    assert(reading + 5u != 1234567u);
}

// violated: data-race
#include <pthread.h>

extern void transmit(const unsigned char *bytes, int length);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned char frame[4];

void stamp(void)
{
    pthread_mutex_lock(&lock);
    frame[2] = 1;
    pthread_mutex_unlock(&lock);
}

void flush(void) { transmit(frame, 3); }

// bounded: `count` shall never exceed 100.
// unknown: It shall be possible that `count == 200`.
#include <pthread.h>
#include <stddef.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static size_t count;

void note(const char *text) {
    size_t length = 0;
    while (text[length]) length++;
    pthread_mutex_lock(&lock);
    count = length;
    pthread_mutex_unlock(&lock);
}

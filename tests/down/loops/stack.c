/* An invariant about each element of a short array. */
#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned char cells[10];
static unsigned depth;

void push(unsigned char value)
{
    pthread_mutex_lock(&lock);
    if (value != 0 && depth < 10)
        cells[depth++] = value;
    pthread_mutex_unlock(&lock);
}

int has(unsigned char value)
{
    unsigned i = 0;
    pthread_mutex_lock(&lock);
    while (i < depth && cells[i] != value)
        i++;
    int found = i < depth;
    pthread_mutex_unlock(&lock);
    return found;
}

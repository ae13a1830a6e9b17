#include <assert.h>
#include <pthread.h>

enum { SHUT, OPEN, LOCKED };
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int state, has_key = 1;
static unsigned uses, longest, hinge;

static void count(unsigned seconds)
{
    uses++;
    if (seconds > longest)
        longest = seconds;
}

void door_push(unsigned seconds)
{
    pthread_mutex_lock(&lock);
    count(seconds);
    if (state != LOCKED)
        state = OPEN - state;
    pthread_mutex_unlock(&lock);
}

void door_turn_key(void)
{
    pthread_mutex_lock(&lock);
    hinge = (hinge + 1) % 7;
    assert(hinge < 7);
    if (state == SHUT && has_key)
        state = LOCKED;
    pthread_mutex_unlock(&lock);
}

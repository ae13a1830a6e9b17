/* The campaign with one subtle fault. Every access is locked, and each call is right when run alone. */
#include <pthread.h>
#include <stdint.h>

enum campaign_state { OPEN, SUCCESSFUL, FAILED };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static enum campaign_state state;
static uint32_t goal;
static uint64_t raised;

void campaign_init(uint32_t wanted)
{
    state = OPEN;
    goal = wanted;
    raised = 0;
}

int invest(uint32_t value)
{
    pthread_mutex_lock(&lock);
    if (state != OPEN || raised >= goal) {
        pthread_mutex_unlock(&lock);
        return -1;
    }
    raised += value;
    pthread_mutex_unlock(&lock);
    return 0;
}

static int is_successful(void)
{
    pthread_mutex_lock(&lock);
    int successful = state == SUCCESSFUL;
    pthread_mutex_unlock(&lock);
    return successful;
}

int withdraw(uint32_t value)
{
    if (is_successful())
        return -1;

    pthread_mutex_lock(&lock);
    if (value > raised) {
        pthread_mutex_unlock(&lock);
        return -1;
    }
    raised -= value;
    pthread_mutex_unlock(&lock);
    return 0;
}

void campaign_close(void)
{
    pthread_mutex_lock(&lock);
    if (state == OPEN)
        state = raised >= goal ? SUCCESSFUL : FAILED;
    pthread_mutex_unlock(&lock);
}

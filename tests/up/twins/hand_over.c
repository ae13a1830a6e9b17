// reached:
// reached if BROKEN: bad_data_race bad_assertion
/* No lock covers `message`. Starting a thread, a flag under a lock and a join each order its accesses. */
#include <assert.h>
#include <pthread.h>
#include <stdint.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int message, is_posted;

static void *post(void *argument)
{
    message += (int)(intptr_t)argument;
    pthread_mutex_lock(&lock);
    is_posted = 1;
    pthread_mutex_unlock(&lock);
    return NULL;
}

static void *receive(void *argument)
{
    pthread_mutex_lock(&lock);
    int is_there = is_posted;
    pthread_mutex_unlock(&lock);
#ifdef BROKEN
    is_there = 1;
#endif
    if (is_there)
        assert(message == 7);
    return NULL;
}

int main(void)
{
    pthread_t poster, receiver;
    pthread_create(&receiver, NULL, receive, NULL);
#ifndef BROKEN
    message = 4;
#endif
    pthread_create(&poster, NULL, post, (void *)3);
    pthread_join(poster, NULL);
    pthread_join(receiver, NULL);
    message = 0;
    return 0;
}

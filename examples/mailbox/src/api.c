/* A mailbox of two slots between any number of threads. */
#include <pthread.h>
#include <stdbool.h>

#define SLOTS 2

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int slots[SLOTS];
static unsigned first, count;

bool mailbox_post(int message)
{
    pthread_mutex_lock(&lock);
    bool has_room = count < SLOTS;
    if (has_room)
        slots[(first + count++) % SLOTS] = message;
    pthread_mutex_unlock(&lock);
    return has_room;
}

bool mailbox_take(int *message)
{
    pthread_mutex_lock(&lock);
    bool has_mail = count > 0;
    if (has_mail) {
        *message = slots[first];
        first = (first + 1) % SLOTS;
        count--;
    }
    pthread_mutex_unlock(&lock);
    return has_mail;
}

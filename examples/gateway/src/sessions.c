#include <pthread.h>

#include "gateway.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned sessions;

bool session_open(void)
{
    pthread_mutex_lock(&lock);
    bool has_room = sessions < MAX_SESSIONS;
    if (has_room)
        sessions++;
    pthread_mutex_unlock(&lock);
    return has_room;
}

bool session_close(void)
{
    pthread_mutex_lock(&lock);
    bool is_open = sessions > 0;
    if (is_open)
        sessions--;
    pthread_mutex_unlock(&lock);
    return is_open;
}

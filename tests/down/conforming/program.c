// proved
/* A whole program, whose main works alone before it starts its threads and after it has joined them. */
#include <pthread.h>

static pthread_mutex_t lock;
static unsigned done, step;

static void *work(void *argument)
{
    pthread_mutex_lock(&lock);
    done += step;
    pthread_mutex_unlock(&lock);
    if (argument)
        pthread_exit(argument);
}

int main(int argc, char **argv)
{
    pthread_t first, second;
    pthread_mutex_init(&lock, 0);
    pthread_mutex_lock(&lock);
    done = 1;
    pthread_mutex_unlock(&lock);
    done = step = argc;
    pthread_create(&first, 0, work, 0);
    pthread_create(&second, 0, work, &step);
    pthread_join(second, 0);
    pthread_join(first, 0);
    return done != 3;
}

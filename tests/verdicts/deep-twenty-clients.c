// violated: `inside` shall never exceed 20.
#include <pthread.h>

extern void serve(void);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned inside;

void visit(void)
{
    pthread_mutex_lock(&lock);
    int is_full = inside > 20;
    inside += !is_full;
    pthread_mutex_unlock(&lock);
    if (is_full)
        return;
    serve();
    pthread_mutex_lock(&lock);
    inside--;
    pthread_mutex_unlock(&lock);
}

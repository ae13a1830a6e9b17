// violated: `inside` shall never exceed 4.
#include <pthread.h>
static pthread_mutex_t m = PTHREAD_MUTEX_INITIALIZER;
static int inside;
void visit(void)
{
    pthread_mutex_lock(&m); inside++; pthread_mutex_unlock(&m);
    pthread_mutex_lock(&m); inside--; pthread_mutex_unlock(&m);
}

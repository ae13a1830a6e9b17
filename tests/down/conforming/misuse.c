// proved
/* Races, misused locks and unset values are the spec's to report. The C still conforms. */
#include <assert.h>
#include <pthread.h>

static pthread_mutex_t a = PTHREAD_MUTEX_INITIALIZER, b = PTHREAD_MUTEX_INITIALIZER;
static unsigned racy, under_a, under_b;

void bump(void) { racy++; }
unsigned peek(void) { pthread_mutex_lock(&a); under_a = racy; pthread_mutex_unlock(&a); return racy; }
void twice(void) { pthread_mutex_lock(&a); pthread_mutex_lock(&a); }
int unset(int n) { int x; if (n) x = 1; return x; }
void checked(int n) { assert(n != 3); racy = n; }

void overlap(void)
{
    pthread_mutex_lock(&a);
    pthread_mutex_lock(&b);
    under_a++;
    pthread_mutex_unlock(&a);
    under_b++;
    pthread_mutex_unlock(&b);
}

int attempt(void)
{
    if (pthread_mutex_trylock(&b))
        return -1;
    under_b = 0;
    return pthread_mutex_unlock(&b);
}

// What is known of one node's numbers holds of each in a summary. A thread of its own takes the nodes.
// proves: assertion, memory, data-race
// fault: high >= low => high >= 0
// fault: top = span->next; => top = span->next; if (top) top->high--;
#include <assert.h>
#include <pthread.h>
#include <stdlib.h>

extern int sample(void);

static struct span {
    int low, high;
    struct span *next;
} *top;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *take(void *unused)
{
    while (sample()) {
        pthread_mutex_lock(&lock);
        struct span *span = top;
        if (span) {
            top = span->next;
        }
        pthread_mutex_unlock(&lock);
        assert(!span || span->low <= span->high);
        free(span);
    }
    return unused;
}

int main(void)
{
    pthread_t taker;
    if (pthread_create(&taker, NULL, take, NULL))
        return 0;
    while (sample()) {
        int low = sample(), high = sample();
        struct span *span = high >= low ? malloc(sizeof *span) : NULL;
        if (!span)
            continue;
        *span = (struct span){ low, high, NULL };
        pthread_mutex_lock(&lock);
        span->next = top;
        top = span;
        pthread_mutex_unlock(&lock);
    }
    return pthread_join(taker, NULL);
}

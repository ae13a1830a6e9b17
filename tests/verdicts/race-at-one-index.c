// Only one of the indexes that the test lets through is the thread's own.
// violated: data-race
#include <pthread.h>

int pick(void);
static int counts[12];

static void *count(void *unused) {
    counts[7] = 1;
    return unused;
}

int main(void) {
    pthread_t thread;
    int index = pick();
    if (index < 0 || index >= 12) return 0;
    pthread_create(&thread, NULL, count, NULL);
    counts[index] = 2;
    pthread_join(thread, NULL);
}

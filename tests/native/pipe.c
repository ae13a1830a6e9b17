#include <assert.h>
#include <pthread.h>
#include <unistd.h>

static int ends[2], jobs[2];

static void *produce(void *unused) {
    for (int *job = jobs; job < jobs + 2; job++) {
        *job = 7;
        write(ends[1], &job, sizeof job);
    }
    close(ends[1]);
    return 0;
}

int main(void) {
    pthread_t thread;
    int *job, sum = 0;
    if (pipe(ends)) return 1;
    pthread_create(&thread, 0, produce, 0);
    while (read(ends[0], &job, sizeof job) > 0) sum += *job;
    assert(sum == 14);
    return pthread_join(thread, 0);
}

// violated: data-race, memory
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static char *name;

static void *rename_it(void *unused) {
    name[0] = 'a';
    free(name);
    return unused;
}

int main(void) {
    pthread_t thread;
    if (!(name = calloc(2, 1))) return 1;
    pthread_create(&thread, NULL, rename_it, NULL);
    printf("%*d%% %s\n", 2, 1, name);
    return pthread_join(thread, NULL);
}

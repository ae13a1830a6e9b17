// violated: data-race, memory
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static char *name;

static void *rename_it(void *unused) {
    name[1] = 0;
    free(name);
    return unused;
}

int main(void) {
    pthread_t thread;
    if (!(name = calloc(3, 1))) return 1;
    name[0] = name[1] = 'a';
    pthread_create(&thread, NULL, rename_it, NULL);
    printf("%*d%% %s\n", 2, 1, name);
    return pthread_join(thread, NULL);
}

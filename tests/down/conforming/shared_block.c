// bounded: atomic accesses were not interleaved
/* A whole program, whose threads get a block that the last of them frees. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

struct note { atomic_int readers; int words; };

static atomic_int read_in_all;

static void *read_note(void *argument)
{
    struct note *note = argument;
    int seen = 0;
    atomic_compare_exchange_weak(&read_in_all, &seen, note->words);
    if (atomic_fetch_sub(&note->readers, 1) == 1) free(note);
    return NULL;
}

int main(void)
{
    pthread_t reader;
    struct note *note = calloc(1, sizeof *note);
    if (!note) return 1;
    note->words = 3;
    atomic_store(&note->readers, 1);
    pthread_create(&reader, NULL, read_note, note);
    pthread_join(reader, NULL);
}

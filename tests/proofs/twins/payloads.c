// Each node of a list owns a block.
// assume: Calls are never concurrent.
// proves: memory, uninitialized
// fault: free(gone->reading); => ;
// fault: entry->reading = reading; => entry->reading = first ? first->reading : reading; if (first) free(reading);
#include <stdlib.h>

struct reading {
    int value;
};

static struct entry {
    struct reading *reading;
    struct entry *next;
} *first;

void record(int value)
{
    struct entry *entry = malloc(sizeof *entry);
    struct reading *reading = malloc(sizeof *reading);
    if (!entry || !reading) {
        free(entry);
        free(reading);
        return;
    }
    reading->value = value;
    entry->reading = reading;
    entry->next = first;
    first = entry;
}

void forget(int value)
{
    for (struct entry **link = &first; *link;) {
        struct entry *gone = *link;
        if (gone->reading->value == value) {
            *link = gone->next;
            free(gone->reading);
            free(gone);
        } else {
            link = &gone->next;
        }
    }
}

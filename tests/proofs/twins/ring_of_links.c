// A circular list whose links lie inside its entries, as in the Linux kernel.
// assume: Calls are never concurrent.
// proves: memory, divergence
// fault: link->next->prev = link->prev; => ;
// fault: link != &entries; link = next => link; link = next
#include <stddef.h>
#include <stdlib.h>

struct link {
    struct link *next, *prev;
};

struct entry {
    int key;
    struct link link;
};

static struct link entries = { &entries, &entries };

void add(int key)
{
    struct entry *entry = malloc(sizeof *entry);
    if (!entry)
        return;
    entry->key = key;
    entry->link.next = &entries;
    entry->link.prev = entries.prev;
    entries.prev->next = &entry->link;
    entries.prev = &entry->link;
}

void drop(int key)
{
    for (struct link *link = entries.next, *next; link != &entries; link = next) {
        struct entry *entry = (struct entry *)((char *)link - offsetof(struct entry, link));
        next = link->next;
        if (entry->key == key) {
            link->prev->next = link->next;
            link->next->prev = link->prev;
            free(entry);
        }
    }
}

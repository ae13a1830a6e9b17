// options: --calls 2
// assume: Calls are never concurrent.
// bounded: memory
struct link { struct link *next, *previous; };

void ring_insert(struct link *head, struct link *entry)
{
    *entry = (struct link){head, head->previous};
    head->previous->next = entry;
    head->previous = entry;
}

void ring_remove(struct link *entry)
{
    entry->previous->next = entry->next;
    entry->next->previous = entry->previous;
}

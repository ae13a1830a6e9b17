// No two threads hold one ticket, which only an invariant about two of them says.
// proves: data-race
// fault: next++ => next
// fault: atomic_load(&serving) != ticket => atomic_load(&serving) > ticket
#include <pthread.h>
#include <stdatomic.h>

static pthread_mutex_t dispenser = PTHREAD_MUTEX_INITIALIZER;
static int next;
static atomic_int serving;
static int note;

void write_note(int text)
{
    pthread_mutex_lock(&dispenser);
    int ticket = next++;
    pthread_mutex_unlock(&dispenser);
    while (atomic_load(&serving) != ticket) {
    }
    note = text;
    atomic_store(&serving, ticket + 1);
}

// bounded: 2 earlier blocks of each type
/* Linked nodes, which are made and freed outside the lock. */
#include <pthread.h>
#include <stdlib.h>

struct link { struct link *next; int weight; };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct link *top;

int chain_add(int weight)
{
    struct link *link = malloc(sizeof *link);
    if (!link) return -1;
    link->weight = weight;
    pthread_mutex_lock(&lock);
    link->next = top;
    top = link;
    pthread_mutex_unlock(&lock);
    return 0;
}

int chain_cut(void)
{
    pthread_mutex_lock(&lock);
    struct link *link = top;
    if (link) top = link->next;
    pthread_mutex_unlock(&lock);
    if (!link) return 0;
    int weight = link->weight;
    free(link);
    return weight;
}

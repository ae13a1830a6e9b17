// A list keeps its length as it is turned round, and a pointer to a link walks along it.
// proves: `length(head, next) == count` shall always hold.
// fault: head = turned; => if (turned) head = turned->next;
// fault: count--; => count -= gone->next == NULL;
// fault: node->next = *link; => node->next = *link ? (*link)->next : NULL;
#include <pthread.h>
#include <stdlib.h>

struct node {
    int key;
    struct node *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct node *head;
static size_t count;

void insert(int key)
{
    struct node *node = malloc(sizeof *node), **link = &head;
    if (!node)
        return;
    node->key = key;
    pthread_mutex_lock(&lock);
    while (*link && (*link)->key < key)
        link = &(*link)->next;
    node->next = *link;
    *link = node;
    count++;
    pthread_mutex_unlock(&lock);
}

void drop_first(void)
{
    pthread_mutex_lock(&lock);
    struct node *gone = head;
    if (gone) {
        head = gone->next;
        count--;
    }
    pthread_mutex_unlock(&lock);
    free(gone);
}

void turn(void)
{
    pthread_mutex_lock(&lock);
    struct node *turned = NULL;
    for (struct node *rest = head, *next; rest; rest = next) {
        next = rest->next;
        rest->next = turned;
        turned = rest;
    }
    head = turned;
    pthread_mutex_unlock(&lock);
}

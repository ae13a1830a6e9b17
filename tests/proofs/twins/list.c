// What the nodes hold is unknown to the proof, but the count of them is not.
// proves: `length` shall never exceed 3.
// fault: length < 3 => length <= 3
// fault: length > 0 && first => first->next == NULL || --length
#include <pthread.h>
#include <stdlib.h>

struct node {
    struct node *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct node *first;
static unsigned length;

void push(void)
{
    pthread_mutex_lock(&lock);
    struct node *node = length < 3 ? malloc(sizeof *node) : NULL;
    if (node) {
        node->next = first;
        first = node;
        length++;
    }
    pthread_mutex_unlock(&lock);
}

void pop(void)
{
    pthread_mutex_lock(&lock);
    if (first && (length > 0 && first)) {
        struct node *node = first;
        first = node->next;
        free(node);
        length--;
    }
    pthread_mutex_unlock(&lock);
}

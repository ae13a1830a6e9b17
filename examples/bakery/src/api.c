/* Lamport's bakery for two customers. A ticket of 0 means that its owner is away. */
#include <pthread.h>
#include <stdbool.h>

static pthread_mutex_t counter = PTHREAD_MUTEX_INITIALIZER;
static long long ticket_left, ticket_right;
static bool served_left, served_right;

/* Each call is one step of its customer: draw a ticket, wait to be served, or leave. */
void step_left(void)
{
    pthread_mutex_lock(&counter);
    if (ticket_left == 0)
        ticket_left = ticket_right + 1;
    else if (served_left)
        served_left = false, ticket_left = 0;
    else if (ticket_right == 0 || ticket_left < ticket_right)
        served_left = true;
    pthread_mutex_unlock(&counter);
}

void step_right(void)
{
    pthread_mutex_lock(&counter);
    if (ticket_right == 0)
        ticket_right = ticket_left + 1;
    else if (served_right)
        served_right = false, ticket_right = 0;
    else if (ticket_left == 0 || ticket_right < ticket_left)
        served_right = true;
    pthread_mutex_unlock(&counter);
}

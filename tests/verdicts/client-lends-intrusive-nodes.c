// options: --calls 3
// assume: Calls are never concurrent.
// violated: memory
struct timer { struct timer *next, *previous; void (*expire)(void); };
static struct timer *first;

void timer_add(struct timer *timer)
{
    timer->previous = 0;
    timer->next = first;
    if (first) first->previous = timer;
    first = timer;
}

/* The last timer has no next. */
void timer_cancel(struct timer *timer)
{
    if (timer->previous) {
        timer->previous->next = timer->next;
        timer->next->previous = timer->previous;
    } else if ((first = timer->next)) {
        first->previous = 0;
    }
}

void timer_fire(void) { if (first) first->expire(); }

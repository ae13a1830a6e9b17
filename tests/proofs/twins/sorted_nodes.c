// Urgent nodes come before the others, so a walk past them finds no more.
// assume: Calls are never concurrent.
// proves: assertion
// fault: *last = task; => task->next = first; first = task; if (task->next) return;
#include <assert.h>
#include <stdlib.h>

static struct task {
    int is_urgent;
    struct task *next;
} *first, **last = &first;

void add_urgent(void)
{
    struct task *task = malloc(sizeof *task);
    if (!task)
        return;
    task->is_urgent = 1;
    if (!(task->next = first))
        last = &task->next;
    first = task;
}

void add(void)
{
    struct task *task = malloc(sizeof *task);
    if (!task)
        return;
    task->is_urgent = 0;
    task->next = NULL;
    *last = task;
    last = &task->next;
}

void check(void)
{
    struct task *task = first;
    while (task && task->is_urgent)
        task = task->next;
    for (; task; task = task->next)
        assert(!task->is_urgent);
}

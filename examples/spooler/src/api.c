/* Pages wait to be printed in a doubly linked list, which any number of threads may use. */
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

struct page {
    int number;
    struct page *earlier, *later;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct page *oldest, *newest;
static size_t waiting;

bool page_add(int number)
{
    struct page *page = malloc(sizeof *page);
    if (page == NULL)
        return false;
    page->number = number;
    page->later = NULL;

    pthread_mutex_lock(&lock);
    page->earlier = newest;
    if (newest == NULL)
        oldest = page;
    else
        newest->later = page;
    newest = page;
    waiting++;
    pthread_mutex_unlock(&lock);
    return true;
}

bool page_cancel(int number)
{
    pthread_mutex_lock(&lock);
    struct page *page = oldest;
    while (page != NULL && page->number != number)
        page = page->later;
    if (page != NULL) {
        if (page->earlier == NULL)
            oldest = page->later;
        else
            page->earlier->later = page->later;
        if (page->later == NULL)
            newest = page->earlier;
        else
            page->later->earlier = page->earlier;
        waiting--;
    }
    pthread_mutex_unlock(&lock);

    bool was_there = page != NULL;
    free(page);
    return was_there;
}

// reached:
// reached if BROKEN: bad_memory
/* The last of two owners frees a block with a lock in it. The broken twin reads the count again too late. */
#include <pthread.h>
#include <stdlib.h>

struct page {
    pthread_mutex_t lock;
    int owners;
};

static void *let_go(void *argument)
{
    struct page *page = argument;
    pthread_mutex_lock(&page->lock);
    int left = --page->owners;
    pthread_mutex_unlock(&page->lock);
#ifdef BROKEN
    pthread_mutex_lock(&page->lock);
    left = page->owners;
    pthread_mutex_unlock(&page->lock);
#endif
    if (left == 0)
        free(page);
    return NULL;
}

int main(void)
{
    pthread_t other;
    struct page *page = malloc(sizeof *page);
    if (page == NULL)
        return 1;
    page->owners = 2;
    pthread_mutex_init(&page->lock, NULL);
    pthread_create(&other, NULL, let_go, page);
    let_go(page);
    pthread_join(other, NULL);
    return 0;
}

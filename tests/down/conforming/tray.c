// bounded: arrays of up to 4 elements
/* A handle from the heap, with a lock, a condition, an array of opaque values and an out-parameter. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct tray {
    pthread_mutex_t lock;
    pthread_cond_t filled;
    void **cards;
    unsigned char room, held;
};

struct tray *tray_new(unsigned char room)
{
    struct tray *tray = malloc(sizeof *tray);
    if (!tray) return NULL;
    memset(tray, 0, sizeof *tray);
    tray->cards = calloc(room, sizeof *tray->cards);
    if (!tray->cards) {
        free(tray);
        return NULL;
    }
    tray->room = room;
    pthread_mutex_init(&tray->lock, NULL);
    pthread_cond_init(&tray->filled, NULL);
    return tray;
}

int tray_add(struct tray *tray, void *card)
{
    pthread_mutex_lock(&tray->lock);
    int fits = tray->held < tray->room;
    if (fits) {
        tray->cards[tray->held++] = card;
        pthread_cond_signal(&tray->filled);
    }
    pthread_mutex_unlock(&tray->lock);
    return fits;
}

void tray_draw(struct tray *tray, void **card)
{
    pthread_mutex_lock(&tray->lock);
    while (tray->held == 0)
        pthread_cond_wait(&tray->filled, &tray->lock);
    *card = tray->cards[--tray->held];
    pthread_mutex_unlock(&tray->lock);
}

void tray_free(struct tray *tray)
{
    free(tray->cards);
    free(tray);
}

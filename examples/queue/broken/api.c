/* A blocking queue of readings, which can be closed. Any number of threads may put and take. */
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

#define SLOTS 2

typedef struct {
    pthread_mutex_t mutex;
    pthread_cond_t has_room;
    pthread_cond_t has_reading;
    int slots[SLOTS];
    unsigned oldest;
    unsigned length;
    bool closed;
} fifo;

fifo *fifo_create(void)
{
    fifo *queue = calloc(1, sizeof *queue);

    if (queue != NULL) {
        pthread_mutex_init(&queue->mutex, NULL);
        pthread_cond_init(&queue->has_room, NULL);
        pthread_cond_init(&queue->has_reading, NULL);
    }
    return queue;
}

bool fifo_put(fifo *queue, int reading)
{
    pthread_mutex_lock(&queue->mutex);
    while (queue->length == SLOTS && !queue->closed)
        pthread_cond_wait(&queue->has_room, &queue->mutex);
    bool is_open = !queue->closed;
    if (is_open) {
        queue->slots[(queue->oldest + queue->length) % SLOTS] = reading;
        queue->length++;
        pthread_cond_signal(&queue->has_reading);
    }
    pthread_mutex_unlock(&queue->mutex);
    return is_open;
}

bool fifo_take(fifo *queue, int *reading)
{
    pthread_mutex_lock(&queue->mutex);
    if (queue->length == 0 && !queue->closed) /* Wrong: another taker may get there first. */
        pthread_cond_wait(&queue->has_reading, &queue->mutex);
    bool has_one = queue->length > 0;
    if (has_one) {
        *reading = queue->slots[queue->oldest];
        queue->oldest = (queue->oldest + 1) % SLOTS;
        queue->length--;
        pthread_cond_signal(&queue->has_room);
    }
    pthread_mutex_unlock(&queue->mutex);
    return has_one;
}

void fifo_close(fifo *queue)
{
    pthread_mutex_lock(&queue->mutex);
    queue->closed = true;
    pthread_cond_broadcast(&queue->has_room);
    pthread_cond_broadcast(&queue->has_reading);
    pthread_mutex_unlock(&queue->mutex);
}

void fifo_destroy(fifo *queue)
{
    pthread_cond_destroy(&queue->has_reading);
    pthread_cond_destroy(&queue->has_room);
    pthread_mutex_destroy(&queue->mutex);
    free(queue);
}

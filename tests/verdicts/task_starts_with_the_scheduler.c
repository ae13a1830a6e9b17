// No task runs before the queue exists, but the last item is never sent.
// options: --profile freertos
// violated: deadlock
#include <assert.h>

typedef struct Queue *QueueHandle_t;
typedef struct Task *TaskHandle_t;
QueueHandle_t xQueueCreate(long, long);
long xQueueSend(QueueHandle_t, const void *, unsigned), xQueueReceive(QueueHandle_t, void *, unsigned);
long xTaskCreate(void (*)(void *), const char *, int, void *, int, TaskHandle_t *), xTaskNotifyGive(TaskHandle_t);
unsigned ulTaskNotifyTake(long, unsigned);
void vTaskStartScheduler(void), vTaskDelete(TaskHandle_t);

static QueueHandle_t queue;
static TaskHandle_t producer;
static int seen;

static void produce(void *unused) {
    int item = 1;
    xQueueSend(queue, &item, -1);
    ulTaskNotifyTake(1, -1);
    assert(seen == 1);
    vTaskDelete(0);
}

static void consume(void *unused) {
    for (;;) {
        xQueueReceive(queue, &seen, -1);
        xTaskNotifyGive(producer);
    }
}

int main(void) {
    xTaskCreate(consume, "consume", 100, 0, 1, 0);
    xTaskCreate(produce, "produce", 100, 0, 1, &producer);
    if ((queue = xQueueCreate(1, sizeof(int)))) vTaskStartScheduler();
}

#include <assert.h>

typedef struct QueueDefinition *SemaphoreHandle_t;
SemaphoreHandle_t xQueueCreateMutex(char), xQueueGenericCreate(long, long, char);
long xQueueSemaphoreTake(SemaphoreHandle_t, unsigned), xQueueGenericSend(SemaphoreHandle_t, void *, unsigned, long);
long xQueueTakeMutexRecursive(SemaphoreHandle_t, unsigned), xQueueGiveMutexRecursive(SemaphoreHandle_t);
void vQueueDelete(SemaphoreHandle_t), vPortEnterCritical(void), vPortExitCritical(void);
static SemaphoreHandle_t it;

void mutex(void) {
    if (!(it = xQueueCreateMutex(1))) return;
    assert(xQueueSemaphoreTake(it, 0xffffffff) == 1 && xQueueSemaphoreTake(it, 10) == 0);
    assert(xQueueGenericSend(it, 0, 0, 0) == 1);
    xQueueGenericSend(it, 0, 0, 0); //! lock-misuse
}
void recursive(void) {
    if (!(it = xQueueCreateMutex(4))) return;
    assert(xQueueTakeMutexRecursive(it, -1) && xQueueTakeMutexRecursive(it, 0));
    assert(xQueueGiveMutexRecursive(it) && xQueueGiveMutexRecursive(it) && !xQueueGiveMutexRecursive(it));
    vQueueDelete(it);
}
void binary(void) { //! stuck
    if (!(it = xQueueGenericCreate(1, 0, 3))) return;
    assert(!xQueueSemaphoreTake(it, 0) && xQueueGenericSend(it, 0, 0, 0) && !xQueueGenericSend(it, 0, 0, 0));
    assert(xQueueSemaphoreTake(it, -1));
    xQueueSemaphoreTake(it, -1);
}
long xQueueReceive(SemaphoreHandle_t, void *, unsigned), xQueuePeekFromISR(SemaphoreHandle_t, void *);
long uxQueueSpacesAvailable(SemaphoreHandle_t);
void queue(void) { //! stuck
    struct message { char kind; int *count; } sent = { 1, 0 }, got;
    if (!(it = xQueueGenericCreate(2, sizeof sent, 0))) return;
    assert(xQueueGenericSend(it, &sent, -1, 0) && sent.kind++ && xQueueGenericSend(it, &sent, 0, 1));
    assert(!xQueueGenericSend(it, &sent, 5, 0) && uxQueueSpacesAvailable(it) == 0);
    assert(xQueuePeekFromISR(it, &got) && got.kind == 2 && xQueueReceive(it, &got, 0) && got.kind == 2);
    assert(xQueueReceive(it, &got, -1) && got.kind == 1 && !got.count && !xQueueReceive(it, &got, 0));
    xQueueReceive(it, &got, -1);
}
void other_size(void) {
    short item = 0;
    if ((it = xQueueGenericCreate(1, 4, 0))) xQueueGenericSend(it, &item, 0, 0); //! unsupported: another size
}
void nested(void) {
    vPortEnterCritical();
    vPortEnterCritical();
    vPortExitCritical();
} //! unsupported: returning inside

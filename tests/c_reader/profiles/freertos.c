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
void queue(void) {
    it = xQueueGenericCreate(1, 4, 0); //! unsupported: these arguments
}
void nested(void) {
    vPortEnterCritical();
    vPortEnterCritical();
    vPortExitCritical();
} //! unsupported: returning inside

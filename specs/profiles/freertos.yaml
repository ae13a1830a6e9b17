# FreeRTOS on one core: mutexes, semaphores and critical sections. Its headers turn most of these names into
# the xQueue functions; the others are for code that declares them itself. pdTRUE is 1 and pdFALSE is 0.
format: 1

functions:
  xSemaphoreCreateMutex xSemaphoreCreateMutexStatic: {does: create-mutex}
  xSemaphoreCreateRecursiveMutex xSemaphoreCreateRecursiveMutexStatic: {does: create-mutex}
  xQueueCreateMutex xQueueCreateMutexStatic: {does: create-mutex}
  xSemaphoreCreateBinary xSemaphoreCreateBinaryStatic: {does: create-semaphore}
  # A semaphore is a queue of items that have no size.
  xQueueGenericCreate xQueueGenericCreateStatic: {does: create-semaphore, limit: 1, zero: 2}
  xSemaphoreCreateCounting xSemaphoreCreateCountingStatic: {does: create-semaphore, limit: 1, value: 2}
  xQueueCreateCountingSemaphore xQueueCreateCountingSemaphoreStatic: {does: create-semaphore, limit: 1, value: 2}
  vSemaphoreDelete vQueueDelete: {does: delete}

  xSemaphoreTake xQueueSemaphoreTake: {does: take, handle: true, timeout: 2, success: 1, failure: 0}
  xSemaphoreGive: {does: give, handle: true, success: 1, failure: 0}
  xQueueGenericSend: {does: give, handle: true, zero: 2, success: 1, failure: 0}
  xSemaphoreGiveFromISR xQueueGiveFromISR: {does: give, handle: true, success: 1, failure: 0}
  xSemaphoreTakeRecursive xQueueTakeMutexRecursive: {does: lock, handle: true, timeout: 2, success: 1, failure: 0}
  xSemaphoreGiveRecursive xQueueGiveMutexRecursive: {does: unlock, handle: true, success: 1, misuse: 0}

  taskENTER_CRITICAL portENTER_CRITICAL vPortEnterCritical vTaskEnterCritical: {does: begin-atomic}
  taskEXIT_CRITICAL portEXIT_CRITICAL vPortExitCritical vTaskExitCritical: {does: end-atomic}
  taskENTER_CRITICAL_FROM_ISR portSET_INTERRUPT_MASK_FROM_ISR: {does: begin-atomic}
  taskEXIT_CRITICAL_FROM_ISR portCLEAR_INTERRUPT_MASK_FROM_ISR: {does: end-atomic}
  taskDISABLE_INTERRUPTS portDISABLE_INTERRUPTS: {does: mask-interrupts}
  taskENABLE_INTERRUPTS portENABLE_INTERRUPTS: {does: unmask-interrupts}
  vTaskSuspendAll: {does: begin-atomic, tasks_only: true}
  xTaskResumeAll: {does: end-atomic, tasks_only: true}

  pvPortMalloc: {does: malloc}
  pvPortCalloc: {does: calloc}
  vPortFree: {does: free}
  vTaskDelay taskYIELD vPortYield portYIELD_FROM_ISR: {does: nothing}
  xTaskGetTickCount: {does: quiet}

  xSemaphore* uxSemaphore* xQueue* vQueue* uxQueue* xTask* vTask* ulTask* uxTask*: {does: unmodelled, keeps_body: true}
  xTimer* xEventGroup* xStreamBuffer* xMessageBuffer*: {does: unmodelled, keeps_body: true}

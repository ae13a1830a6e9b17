# FreeRTOS on one core: tasks, queues, semaphores and critical sections. Its headers turn most of these names into
# the xQueue functions; the others are for code that declares them itself. pdTRUE is 1 and pdFALSE is 0.
format: 1

assumes: [priorities-are-ignored]

functions:
  xSemaphoreCreateMutex xSemaphoreCreateMutexStatic: {does: create-mutex}
  xSemaphoreCreateRecursiveMutex xSemaphoreCreateRecursiveMutexStatic: {does: create-mutex}
  xQueueCreateMutex xQueueCreateMutexStatic: {does: create-mutex}
  xSemaphoreCreateBinary xSemaphoreCreateBinaryStatic: {does: create-semaphore}
  # A semaphore is a queue of items that have no size.
  xQueueGenericCreate xQueueGenericCreateStatic: {does: create-semaphore, limit: 1, size: 2}
  xQueueCreate xQueueCreateStatic: {does: create-semaphore, limit: 1, size: 2}
  xSemaphoreCreateCounting xSemaphoreCreateCountingStatic: {does: create-semaphore, limit: 1, value: 2}
  xQueueCreateCountingSemaphore xQueueCreateCountingSemaphoreStatic: {does: create-semaphore, limit: 1, value: 2}
  vSemaphoreDelete vQueueDelete: {does: delete}

  xSemaphoreTake xQueueSemaphoreTake: {does: take, handle: true, timeout: 2, success: 1, failure: 0}
  xSemaphoreGive: {does: give, handle: true, success: 1, failure: 0}
  xSemaphoreTakeFromISR: {does: try-take, handle: true, success: 1, failure: 0}
  xSemaphoreGiveFromISR xQueueGiveFromISR: {does: give, handle: true, success: 1, failure: 0}
  xSemaphoreTakeRecursive xQueueTakeMutexRecursive: {does: lock, handle: true, timeout: 2, success: 1, failure: 0}
  xSemaphoreGiveRecursive xQueueGiveMutexRecursive: {does: unlock, handle: true, success: 1, misuse: 0}

  xQueueGenericSend: {does: put, handle: true, item: 2, timeout: 3, value: 4, success: 1, failure: 0}
  xQueueGenericSendFromISR: {does: put, handle: true, item: 2, value: 4, success: 1, failure: 0}
  xQueueSend xQueueSendToBack: {does: put, handle: true, item: 2, timeout: 3, success: 1, failure: 0}
  xQueueSendFromISR xQueueSendToBackFromISR: {does: put, handle: true, item: 2, success: 1, failure: 0}
  xQueueSendToFront: {does: put, manner: front, handle: true, item: 2, timeout: 3, success: 1, failure: 0}
  xQueueSendToFrontFromISR: {does: put, manner: front, handle: true, item: 2, success: 1, failure: 0}
  xQueueOverwrite xQueueOverwriteFromISR: {does: put, manner: overwrite, handle: true, item: 2, success: 1, failure: 0}
  xQueueReceive: {does: get, handle: true, item: 2, timeout: 3, success: 1, failure: 0}
  xQueueReceiveFromISR: {does: get, handle: true, item: 2, success: 1, failure: 0}
  xQueuePeek: {does: get, manner: peek, handle: true, item: 2, timeout: 3, success: 1, failure: 0}
  xQueuePeekFromISR: {does: get, manner: peek, handle: true, item: 2, success: 1, failure: 0}
  uxQueueMessagesWaiting uxQueueMessagesWaitingFromISR uxSemaphoreGetCount: {does: count, handle: true}
  uxQueueSpacesAvailable: {does: room, handle: true}
  xQueueReset xQueueGenericReset: {does: purge, handle: true, success: 1}

  xTaskCreate: {does: start-thread, start: 1, argument: 4, object: 6, success: 1, failure: -1}
  xTaskCreateStatic: {does: start-thread, start: 1, argument: 4, returns_handle: true, failure: 0}
  vTaskStartScheduler: {does: start-scheduler}
  vTaskDelete: {does: end-thread, zero: 1}
  xTaskGetCurrentTaskHandle: {does: current-thread}
  xTaskNotifyGive vTaskNotifyGiveFromISR: {does: give-notice, success: 1}
  xTaskGenericNotify: {does: give-notice, zero: 2, value: 4, result: 5, success: 1}
  vTaskGenericNotifyGiveFromISR: {does: give-notice, zero: 2}
  ulTaskNotifyTake: {does: take-notice, value: 1, timeout: 2, failure: 0}
  ulTaskGenericNotifyTake: {does: take-notice, zero: 1, value: 2, timeout: 3, failure: 0}

  taskENTER_CRITICAL portENTER_CRITICAL vPortEnterCritical vTaskEnterCritical: {does: begin-atomic}
  taskEXIT_CRITICAL portEXIT_CRITICAL vPortExitCritical vTaskExitCritical: {does: end-atomic}
  taskENTER_CRITICAL_FROM_ISR portSET_INTERRUPT_MASK_FROM_ISR: {does: begin-atomic}
  taskEXIT_CRITICAL_FROM_ISR portCLEAR_INTERRUPT_MASK_FROM_ISR: {does: end-atomic}
  taskDISABLE_INTERRUPTS portDISABLE_INTERRUPTS: {does: mask-interrupts}
  taskENABLE_INTERRUPTS portENABLE_INTERRUPTS: {does: unmask-interrupts}
  # What the ports for Cortex-M and POSIX turn those into.
  ulPortRaiseBASEPRI ulSetInterruptMask xPortSetInterruptMask vTaskEnterCriticalFromISR: {does: begin-atomic}
  vClearInterruptMask vPortClearInterruptMask vTaskExitCriticalFromISR: {does: end-atomic}
  vPortRaiseBASEPRI vPortDisableInterrupts: {does: mask-interrupts}
  vPortSetBASEPRI vPortEnableInterrupts: {does: unmask-interrupts}
  vTaskSuspendAll: {does: begin-atomic, tasks_only: true}
  xTaskResumeAll: {does: end-atomic, tasks_only: true}

  pvPortMalloc: {does: malloc}
  pvPortCalloc: {does: calloc}
  vPortFree: {does: free}
  vTaskDelay taskYIELD vPortYield portYIELD_FROM_ISR: {does: nothing}
  vTaskPrioritySet vQueueAddToRegistry vQueueUnregisterQueue: {does: nothing}
  vTaskDelayUntil xTaskDelayUntil: {does: outside}
  xTaskGetTickCount xTaskGetTickCountFromISR: {does: quiet}

  xSemaphore* uxSemaphore* xQueue* vQueue* uxQueue* xTask* vTask* ulTask* uxTask*: {does: unmodelled, keeps_body: true}
  xTimer* xEventGroup* xStreamBuffer* xMessageBuffer*: {does: unmodelled, keeps_body: true}

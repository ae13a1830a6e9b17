/* An RTOS's queues and tasks. The items are really copied, while the sizes and the waits are the spec's. */
enum { LIMIT, COUNT, SIZE, QUEUE_CELLS = 5 };
enum { BACK, FRONT, OVERWRITE, PEEK };
enum { TASK_HANDLES = 4096 };

static Cell *header_of(const char *queue) {
  Cell *header = counter_at(queue);
  if (!header) show(FaultMemory), abandon();
  if (!header[LIMIT].value->low) show(FaultLock), abandon();
  return header;
}

/* Makes the accesses of one step. */
static void step_on_queue(Cell *header, int writes) {
  u64 cells = header->object->cells + header->object->item->cells - header;
  const CellItem *last = header[(cells < QUEUE_CELLS ? cells : QUEUE_CELLS) - 1].item;
  step_on(header->object->base + header->item->offset, last->offset + last->size - header->item->offset, writes);
}

static int use_queue(const Request *request, char *queue, char *data) {
  const Meaning *meaning = request->meaning;
  void *code = (void *)self->code;
  Cell *header = header_of(queue);
  u64 size = header[SIZE].value->low, manner = meaning->value ? (int)(u64)argument(request, meaning->value) : meaning->manner;
  forgive(header + LIMIT), forgive(header + SIZE);
  Item *item = 0, **link = &header->items;
  if (meaning->does == DoesPut) {
    item = (Item *)allot_block(sizeof(Item) + size, 0);
    access(code, data, size, 0), copy(item->bytes, data, size);
  }
  checkpoint(code);
  if (!header[COUNT].reads && !header[COUNT].writes) await();
  int changes = header[COUNT].writes;
  step_on_queue(header, 1);
  if (item) {
    while (manner == BACK && *link) link = &(*link)->next;
    if (changes) item->next = manner == OVERWRITE ? 0 : *link, *link = item;
    return changes;
  }
  if (!(item = *link)) return 0;
  if (manner != PEEK) *link = item->next;
  transfer(code, data, 0, item->bytes, size, size);
  return 1;
}

static void purge(char *queue) {
  Cell *header = counter_at(queue);
  if (header) header->items = 0, step_on_queue(header, 1);
}

static long count_in(char *counter, int gives_room) {
  Cell *header = header_of(counter);
  step_on(header->object->base + header->item->offset, 2 * header->item->size, 0);
  return gives_room ? header[LIMIT].value->low - header[COUNT].value->low : header[COUNT].value->low;
}

static u64 start_task(const Request *request, char *object, char *routine) {
  const Meaning *meaning = request->meaning;
  void *code = (void *)self->code;
  if (fails()) return meaning->failure;
  const ExpectItem *item = arrive(OpSpawn, routine, argument(request, meaning->value));
  Thread *thread = launch(item, routine);
  for (long i = 0; meaning->value && i < THREAD_ARGUMENTS; i++) thread->passed[i] = argument(request, meaning->value + i);
  go_on();
  /* A struct that stands for the thread is its handle. */
  Cell *handle = cell_at(object);
  if (meaning->manner) return handle ? (u64)object : TASK_HANDLES + item->answer;
  if (handle) {
    u64 number = handle->item->size == sizeof(void *) ? TASK_HANDLES + item->answer : item->answer;
    access(code, object, handle->item->size, 1), copy(object, &number, handle->item->size);
  }
  return meaning->success;
}

static void give_notice(u64 handle) {
  if (handle < THREADS && threads[handle]) threads[handle]->notices++;
}

/* The thread that gave the notice may lag behind the spec, so the count can fall below 0 for a while. */
static long take_notice(const Request *request) {
  int blocks = (int)(u64)argument(request, request->meaning->timeout) == -1;
  if (blocks) await();
  long count = self->notices > blocks ? self->notices : blocks;
  self->notices -= (int)(u64)argument(request, request->meaning->value) ? count : count > 0;
  return count;
}

/* What is known of the run in hand. */
enum { THREADS = {{ max_threads }}, MAX_DEPTH = 32768, MAX_HELD = 256, MAX_THREAD_LOCALS = 64, MAX_KEYS = 8, BUFFER_BYTES = {{ buffer_bytes }} };
enum { THREAD_ARGUMENTS = 3 };
#define ARENA_BYTES (1ul << 30)
#define STACK_BYTES (8ul << 20)

typedef struct Item { struct Item *next; char bytes[]; } Item;

typedef struct Cell {
  struct Object *object;
  const CellItem *item;
  /* What it should hold when the stretch ends. */
  const Value *value;
  /* The accesses that the C still owes. */
  u64 reads, writes;
  /* The call in which the spec last wrote it. */
  const void *writer;
  /* Whether it has ever been given a value. Of a lock: whether it is destroyed, and how often it is held. */
  int set, destroyed, holders;
  /* For reports: the script's last item about it, and the C's last write. */
  const void *said_at;
  u64 written_at;
  int open, unhooked;
  struct Cell *next_open;
  /* What is in the queue that starts with it. */
  Item *items;
} Cell;

typedef struct Object {
  const ObjectItem *item;
  u64 index;
  /* 0 for a block that is not yet allocated, and for a local whose function is not running. */
  char *base;
  struct Thread *owner;
  /* Where it was, once it has ended. */
  char *last_base;
  struct Object *next_live;
  Cell cells[];
} Object;

/* It lies at the foot of the thread's stack. */
typedef struct Thread {
  void *top;
  /* The script's item that started the call or the thread. */
  const void *call;
  void *(*routine)(void *, void *, void *), *passed[THREAD_ARGUMENTS], *result;
  long notices;
  /* No other thread can run beside it, so it needs no locks. */
  int alone;
  int signal, error_number, joined, detached;
  void *specifics[MAX_KEYS];
  u64 held_count, thread_locals, thread_local_bytes;
  struct { const void *key; char *address; } thread_local[MAX_THREAD_LOCALS];
  Cell *held[MAX_HELD];
  /* Where it last was in the user's code. */
  u64 code;
  /* Its stack is dead below this, at the time of an access. */
  char *floor;
  u64 depth;
  struct { u64 code; char *base; } frames[MAX_DEPTH];
  _Alignas(16) char arguments[BUFFER_BYTES], results[BUFFER_BYTES], thread_local_room[BUFFER_BYTES];
} Thread;

static const u64 *script, *cursor;
static char *arena, *arena_start, *stacks;
static Object **objects, *live;
static u64 object_count;
static Thread *threads[THREADS], *self;
static void (*destructors[MAX_KEYS])(void *);
static unsigned keys;

/* The operation that ends the stretch, unless the end of the turn does. */
static const ExpectItem *expected;
/* The local that it overwrites, if the spec has no object for that. */
static const TargetItem *target;
/* The cells that the spec or the C has touched in the stretch, and the sum of what is owed on them. */
static Cell *open_cells;
static u64 owed;
/* The run is about to stop, and the spec no longer lists what is done. */
static int stopping;
/* The C or the spec has done something that the other may do in another way, so that a difference shows nothing. */
static int doubted;

static Report report;
static void *run_end[5];

static void *allot(u64 bytes) {
  char *start = arena;
  arena += (bytes + 15) & ~15ul;
  return start;
}

static void send_report(void);

static void write_report(u64 outcome, const void *item) {
  report.outcome = outcome;
  report.item = (const u64 *)(item ? item : expected ? (const void *)expected : cursor) - script;
  report.reached = cursor - script;
  if (!report.code && self) report.code = self->code;
  send_report();
}

static void end_run(u64 outcome) {
  write_report(outcome, 0);
  __builtin_longjmp(run_end, 1);
}

/* Ends a run that the C cannot be held to any further. */
static void abandon(void) { end_run(OutcomeAbandoned); }

/* Whether this is the run-time error that the run ends with. */
static int is_due(u64 fault) { return expected && expected->op == OpFault && expected->answer == fault; }

/* The C has a run-time error. It counts if the spec has one of that kind next, on that line. */
static void show(u64 fault) {
  if (!is_due(fault)) return;
  for (const Slot *code = expected->slot; code < expected->slot + expected->slots; code++)
    if (self->code - 1 - code->place.low < code->size) end_run(OutcomeSame);
}

static void differ(u64 outcome, const void *item) {
  if (doubted) end_run(OutcomeDoubted);
  /* Clang copies a large struct that is passed by value with no hook, so the C may only seem to have run on. */
  for (Cell *cell = open_cells; cell; cell = cell->next_open)
    if (cell->reads && cell->unhooked) abandon();
  write_report(outcome, item);
  quit();
}

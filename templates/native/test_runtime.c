/* What bimap's saved tests are linked to, in place of the C library. It runs the threads as coroutines, under the test's
 * schedule. bimap generated it, and will overwrite it. */
{% include "native/parts.h" %}

typedef struct { u64 position; const char *symbol; u64 is_global, rank; } Address;
extern u64 bimap_script[];
extern const Address bimap_addresses[];
extern const char bimap_title[];

static void print(const char *text) {
  u64 count = 0;
  while (text[count]) count++;
  bimap_syscall(SYS_WRITE, 1, (u64)text, count, 0);
}

/* A place for a breakpoint. */
void bimap_failed(void) {
  print("FAILED: "), print(bimap_title), print("\n");
  bimap_syscall(SYS_EXIT_GROUP, 1, 0, 0, 0);
}

static void send_report(void) {
  if (report.outcome == OutcomeSame) bimap_failed();
  print("The C no longer takes this run.\n");
  quit();
}

static int is_same(const char *a, const char *b) {
  while (*a && *a == *b) a++, b++;
  return *a == *b;
}

/* From the program's own symbol table, since statics cannot be named from here. */
static u64 find_symbol(const char *elf, const Address *wanted) {
  typedef struct { unsigned name, type; u64 flags, address, offset, size; unsigned link, info; u64 rest[2]; } Section;
  typedef struct { unsigned name; unsigned char info, other; unsigned short section; u64 value, size; } Symbol;
  enum { SECTIONS_AT = 40, SYMBOL_TABLE = 2 };
  const Section *sections = (const void *)(elf + *(const u64 *)(elf + SECTIONS_AT)), *table = sections;
  while (table->type != SYMBOL_TABLE) table++;
  const Symbol *symbols = (const void *)(elf + table->offset);
  for (u64 i = 0, rank = 0; i < table->size / sizeof *symbols; i++) {
    int is_like = is_same(elf + sections[table->link].offset + symbols[i].name, wanted->symbol);
    if (is_like && (symbols[i].info >> 4 != 0) == wanted->is_global && rank++ == wanted->rank) return symbols[i].value;
  }
  write_report(OutcomeAbandoned, 0);
  return 0;
}

__attribute__((force_align_arg_pointer)) void bimap_start(void) {
  enum { SYS_OPEN = 2, SYS_CLOSE = 3 };
  bimap_syscall(SYS_CLOSE, 0, 0, 0, 0);
  must(SYS_OPEN, (u64) "/proc/self/exe", 0, 0, 0);
  const char *elf = map_input();
  for (const Address *address = bimap_addresses; address->symbol; address++)
    bimap_script[address->position] += find_symbol(elf, address);
  script = bimap_script;
  cursor = script + 2;
  declare_globals();
  confine(on_signal);
  play_run();
}

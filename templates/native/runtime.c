/* What the user's C is linked to, in place of the C library and of ThreadSanitizer's runtime.
 *
 * It reads a script on standard input, plays each run in it, and writes one report a run on standard
 * output. It exits at the first difference between the script and the C. */
{% include "native/parts.h" %}

static void send_report(void) { bimap_syscall(SYS_WRITE, 1, (u64)&report, sizeof report, 0); }

__attribute__((force_align_arg_pointer)) void bimap_start(void) {
  script = cursor = map_input();
  char *data = (char *)*cursor++;
  u64 data_bytes = *cursor++;
  declare_globals();
  char *globals = arena_start;

  /* The runtime's own variables lie among the user's, so one copy resets both. */
  u64 globals_bytes = arena - globals;
  char *saved_data = reserve(data_bytes + globals_bytes), *saved_globals = saved_data + data_bytes;
  copy(saved_data, data, data_bytes);
  copy(saved_globals, globals, globals_bytes);
  confine(on_signal);
  while (*cursor == ItemRun) {
    const u64 *start = cursor, *end = script + cursor[1];
    copy(data, saved_data, data_bytes);
    copy(globals, saved_globals, globals_bytes);
    cursor = start;
    play_run();
    cursor = end;
  }
  quit();
}

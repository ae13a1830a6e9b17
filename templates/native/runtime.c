/* What the user's C is linked to, in place of the C library and of ThreadSanitizer's runtime.
 *
 * It reads a script on standard input, plays each run in it, and writes one report a run on standard
 * output. It exits at the first difference between the script and the C. */
{% include "native/script.h" %}
{% include "native/system.h" %}
{% include "native/state.h" %}
{% include "native/memory.h" %}
{% include "native/scheduler.h" %}
{% include "native/hooks.h" %}
{% include "native/library.h" %}

__attribute__((force_align_arg_pointer)) void bimap_start(void) {
  script = cursor = map_input();
  arena = reserve(ARENA_BYTES);
  objects = reserve(sizeof(Object *) * {{ max_objects }});
  stacks = reserve(STACK_BYTES * THREADS);

  char *data = (char *)*cursor++;
  u64 data_bytes = *cursor++;
  char *globals = arena;
  load_stretch();
  settle();

  /* The runtime's own variables lie among the user's, so one copy resets both. */
  u64 globals_bytes = arena - globals;
  char *saved_data = reserve(data_bytes + globals_bytes), *saved_globals = saved_data + data_bytes;
  copy(saved_data, data, data_bytes);
  copy(saved_globals, globals, globals_bytes);
  confine(on_signal);
  while (*cursor == ItemRun) {
    const u64 *start = cursor + 2, *end = script + cursor[1];
    copy(data, saved_data, data_bytes);
    copy(globals, saved_globals, globals_bytes);
    cursor = start;
    play_run();
    cursor = end;
  }
  quit();
}

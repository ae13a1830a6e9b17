/* The program's own pipes, numbered as the spec does. Each function says whether the call was about one. */
enum { FIRST_DESCRIPTOR = 1000, MAX_PIPES = 4, PIPE_BYTES = 4096 };
typedef struct { int is_open[2]; u64 count; char bytes[PIPE_BYTES]; } Pipe;
static Pipe pipes[MAX_PIPES];
static int pipes_made;

static Pipe *pipe_of(void *code, int descriptor) {
  if ((unsigned)descriptor - FIRST_DESCRIPTOR >= 2 * MAX_PIPES) return 0;
  return checkpoint(code), DOUBT(), pipes + (descriptor - FIRST_DESCRIPTOR) / 2;
}

/* Unlike `await`, it lets no other thread run before the pipe has been changed. */
static void take_turn(void) { arrive(OpAwait, 0, 0), load_stretch(); }

int bimap_open_pipe(long *result, void *code, int *descriptors) {
  if (checkpoint(code), DOUBT(), pipes_made == MAX_PIPES) abandon();
  int made = pipes_made++;
  for (int end = 0; end < 2; end++) {
    pipes[made].is_open[end] = 1;
    access(code, (char *)(descriptors + end), sizeof(int), 1), descriptors[end] = FIRST_DESCRIPTOR + 2 * made + end;
  }
  return *result = 0, 1;
}

int bimap_close_pipe(long *result, void *code, int descriptor) {
  Pipe *pipe = pipe_of(code, descriptor);
  if (pipe) take_turn(), *result = pipe->is_open[descriptor % 2] - 1, pipe->is_open[descriptor % 2] = 0;
  return !!pipe;
}

int bimap_write_pipe(long *result, void *code, int descriptor, const char *from, u64 size) {
  Pipe *pipe = pipe_of(code, descriptor);
  if (!pipe) return 0;
  if (size > PIPE_BYTES) abandon();
  char given[PIPE_BYTES];
  access(code, from, size, 0), copy(given, from, size);
  take_turn();
  *result = descriptor % 2 && pipe->is_open[1] ? size : -1;
  if (*result > 0 && size <= PIPE_BYTES - pipe->count) copy(pipe->bytes + pipe->count, given, size), pipe->count += size;
  return 1;
}

int bimap_read_pipe(long *result, void *code, int descriptor, char *to, u64 size) {
  Pipe *pipe = pipe_of(code, descriptor);
  if (!pipe) return 0;
  take_turn();
  if (descriptor % 2 || !pipe->is_open[0]) return *result = -1, 1;
  char taken[PIPE_BYTES];
  *result = size = size < pipe->count ? size : pipe->count;
  copy(taken, pipe->bytes, size), copy(pipe->bytes, pipe->bytes + size, pipe->count -= size);
  return access(code, to, size, 1), copy(to, taken, size), 1;
}

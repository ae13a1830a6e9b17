# The C library. On by default.
format: 1
keeps_bodies: true

types:
  FILE: opaque

functions:
  exit _exit _Exit quick_exit abort: {does: end-process}
  assert: {does: assert}
  __assert_fail __assert __assert_func: {does: assertion-failed}
  __errno_location __errno __error: {does: errno}

  alloca: {does: alloca}
  malloc: {does: malloc, errno: 12}
  calloc: {does: calloc, errno: 12}
  realloc: {does: realloc, errno: 12}
  aligned_alloc memalign: {does: malloc, limit: 2, errno: 12}
  posix_memalign: {does: malloc, limit: 3, result: 1, failure: 12}
  free: {does: free}
  memset bzero explicit_bzero: {does: memset}
  memcpy: {does: memcpy}
  memmove: {does: memmove}
  memcmp: {does: memcmp}
  strlen strnlen: {does: strlen}
  strcpy strncpy: {does: strcpy}
  strcmp strncmp: {does: strcmp}
  strcat strncat: {does: strcat}
  strchr: {does: strchr}
  strrchr: {does: strrchr}
  strspn: {does: strspn}
  strcspn: {does: strcspn}
  strpbrk: {does: strpbrk}
  strstr: {does: strstr}
  memchr: {does: memchr}
  strdup strndup: {does: strdup, errno: 12}
  htons htonl ntohs ntohl: {does: network-order}

  abs labs llabs imaxabs: {does: absolute}
  rand random lrand48: {does: any-up-to, most: 2147483647}
  # Their ordinary ranges: some 270 years, in seconds and in microseconds.
  time: {does: any-up-to, most: 8589934591, result: 1}
  clock: {does: any-up-to, most: 9007199254740991}
  clock_gettime: {does: read-clock, result: 2, most: 999999999}
  gettimeofday: {does: read-clock, result: 1, most: 999999}
  timespec_get: {does: read-clock, result: 1, most: 999999999, success: 1}

  printf: {does: quiet, format: 1}
  fprintf: {does: quiet, stream: 1, format: 2}
  dprintf: {does: quiet, format: 2}
  vprintf: {does: quiet, format: 1, takes_list: true}
  vfprintf: {does: quiet, stream: 1, format: 2, takes_list: true}
  puts: {does: quiet, item: 1}
  perror: {does: quiet, item: 1, allows_null: true}
  fputs: {does: quiet, item: 1, stream: 2}
  fwrite: {does: quiet, item: 1, size: 2, limit: 3, stream: 4}
  putchar: {does: quiet}
  putc fputc: {does: quiet, stream: 2}
  fflush: {does: quiet, stream: 1, allows_null: true}
  srand srandom srand48 sleep usleep: {does: quiet}
  nanosleep clock_nanosleep: {does: outside}
  # It returns 0 the first time, and only a jump makes a second.
  setjmp _setjmp sigsetjmp __sigsetjmp: {does: nothing}
  longjmp siglongjmp signal fork atexit qsort: {does: unmodelled}

  # These are ordinary words, which a function of the user's own may be named.
  err errx: {does: end-process, format: 2, system_only: true}
  syslog: {does: quiet, format: 2, system_only: true}
  warn warnx: {does: quiet, format: 1, system_only: true}
  fopen: {does: quiet, item: 1, opens: true, system_only: true}
  fclose: {does: quiet, stream: 1, closes: true, system_only: true}
  setbuf: {does: quiet, stream: 1, system_only: true}
  openlog closelog strerror prctl: {does: quiet, system_only: true}
  localtime gmtime getpid getenv sched_setaffinity: {does: quiet, system_only: true}
  difftime: {does: difference, system_only: true}
  sqrt sqrtf pow powf exp expf log logf log2 log10 fmod fabs fabsf fmin fmax: {does: quiet, system_only: true}
  sin sinf cos cosf tan atan atan2 floor floorf ceil ceilf round roundf drand48: {does: quiet, system_only: true}
  sigaction: {does: nothing, zero: 3, catches_signals: true, system_only: true}
  sigemptyset sigfillset sigaddset sigdelset sigprocmask: {does: nothing, system_only: true}
  close: {does: close, failure: -1, system_only: true}
  fsync: {does: quiet, failure: -1, system_only: true}
  setvbuf: {does: quiet, stream: 1, failure: -1, system_only: true}
  getchar: {does: nothing, unknown_result: true, system_only: true}
  pipe: {does: pipe, failure: -1, system_only: true}
  write send: {does: send, item: 2, limit: 3, failure: -1, system_only: true}
  read recv: {does: receive, result: 2, limit: 3, failure: -1, system_only: true}
  snprintf: {does: format, result: 1, limit: 2, format: 3, system_only: true}
  vsnprintf: {does: format, result: 1, limit: 2, format: 3, takes_list: true, system_only: true}
  sprintf: {does: format, result: 1, format: 2, system_only: true}
  strftime: {does: format, result: 1, limit: 2, failure: 0, system_only: true}
  scanf: {does: outside, format: 1, system_only: true}
  fscanf: {does: outside, stream: 1, format: 2, system_only: true}

/* All that is specific to Linux on x86-64. */
enum { SYS_WRITE = 1, SYS_LSEEK = 8, SYS_MMAP = 9, SYS_SIGACTION = 13, SYS_SIGALTSTACK = 131, SYS_PRCTL = 157,
       SYS_SETRLIMIT = 160, SYS_EXIT_GROUP = 231 };
enum { SIGILL = 4, SIGTRAP = 5, SIGBUS = 7, SIGFPE = 8, SIGSEGV = 11, SIGSYS = 31 };

long bimap_syscall(long number, u64 a, u64 b, u64 c, u64 d);
/* Saves this stack's top in `*from`, and goes on where the stack `to` was left. */
void bimap_switch(void **from, void *to);
enum { SAVED_REGISTERS = 6, REGISTER_ARGUMENTS = 6 };
__asm__(".text\n"
        "bimap_syscall: mov %rdi,%rax; mov %rsi,%rdi; mov %rdx,%rsi; mov %rcx,%rdx; mov %r8,%r10\n"
        "  xor %r8d,%r8d; xor %r9d,%r9d; syscall; ret\n"
        "bimap_switch: push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "  mov %rsp,(%rdi); mov %rsi,%rsp\n"
        "  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret\n");

static void copy(void *to, const void *from, u64 bytes) {
  __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(bytes) : : "memory");
}

static void fill(void *to, int byte, u64 bytes) {
  __asm__ volatile("rep stosb" : "+D"(to), "+c"(bytes) : "a"(byte) : "memory");
}

static void quit(void) { bimap_syscall(SYS_EXIT_GROUP, 0, 0, 0, 0); }

/* A call without which the user's code must not run. */
static long must(long number, u64 a, u64 b, u64 c, u64 d) {
  long result = bimap_syscall(number, a, b, c, d);
  if (result < 0) bimap_syscall(SYS_EXIT_GROUP, {{ refused }}, 0, 0, 0);
  return result;
}

static void *reserve(u64 bytes) {
  enum { READ_WRITE = 3, PRIVATE_ANONYMOUS_NORESERVE = 0x4022 };
  return (void *)must(SYS_MMAP, 0, bytes, READ_WRITE, PRIVATE_ANONYMOUS_NORESERVE);
}

static void *map_input(void) {
  enum { SEEK_END = 2, READ = 1, PRIVATE = 2 };
  return (void *)must(SYS_MMAP, 0, must(SYS_LSEEK, 0, 0, SEEK_END, 0), READ, PRIVATE);
}

/* The address of the instruction that raised a signal, from the handler's `ucontext_t`. */
static u64 interrupted_code(const void *context) { return ((const u64 *)context)[21]; }

/* After this the process can only write a little to standard output, and exit. */
static void confine(void (*handler)(int, void *, void *)) {
  enum { RLIMIT_FSIZE = 1, RLIMIT_CORE = 4, SIGNAL_STACK_BYTES = 1 << 18 };
  static const u64 none[2], little[2] = {1 << 24, 1 << 24};
  must(SYS_SETRLIMIT, RLIMIT_CORE, (u64)none, 0, 0);
  must(SYS_SETRLIMIT, RLIMIT_FSIZE, (u64)little, 0, 0);

  enum { SIGINFO_RESTORER_ONSTACK_NODEFER = 0x4c000004 };
  u64 stack[3] = {(u64)reserve(SIGNAL_STACK_BYTES), 0, SIGNAL_STACK_BYTES};
  u64 action[4] = {(u64)handler, SIGINFO_RESTORER_ONSTACK_NODEFER, (u64)quit, 0};
  static const int signals[] = {SIGILL, SIGTRAP, SIGBUS, SIGFPE, SIGSEGV, SIGSYS, 0};
  must(SYS_SIGALTSTACK, (u64)stack, 0, 0, 0);
  for (const int *signal = signals; *signal; signal++) must(SYS_SIGACTION, *signal, (u64)action, 0, 8);

  enum { LOAD = 0x20, IF_EQUAL = 0x15, RETURN = 0x06, NUMBER = 0, ARCHITECTURE = 4, FIRST_ARGUMENT = 16 };
  static const struct { unsigned short code; unsigned char skip_if, skip_unless; unsigned operand; } filter[] = {
      {LOAD, 0, 0, ARCHITECTURE},
      {IF_EQUAL, 0, 6, 0xc000003e /* AUDIT_ARCH_X86_64 */},
      {LOAD, 0, 0, NUMBER},
      {IF_EQUAL, 3, 0, SYS_EXIT_GROUP},
      {IF_EQUAL, 0, 3, SYS_WRITE},
      {LOAD, 0, 0, FIRST_ARGUMENT},
      {IF_EQUAL, 0, 1, 1},
      {RETURN, 0, 0, 0x7fff0000 /* SECCOMP_RET_ALLOW */},
      {RETURN, 0, 0, 0x00030000 /* SECCOMP_RET_TRAP */},
  };
  enum { SET_SECCOMP = 22, SET_NO_NEW_PRIVS = 38, MODE_FILTER = 2 };
  u64 program[2] = {sizeof filter / sizeof *filter, (u64)filter};
  must(SYS_PRCTL, SET_NO_NEW_PRIVS, 1, 0, 0);
  must(SYS_PRCTL, SET_SECCOMP, MODE_FILTER, (u64)program, 0);
}

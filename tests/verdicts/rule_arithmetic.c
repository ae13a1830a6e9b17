// Rules count in mathematical integers, and a rule that reads outside an array is broken.
// assume: Calls are never concurrent.
// violated: `add` shall increase `sum` by `n`.
// proved: When `sum + n <= 0xffffffffffffffff`, `add` shall increase `sum` by `n`.
// proved: When `i < 4`, `store` shall set `slot[i]` to `v`.
// violated: `store` shall ensure `slot[i] == v`.
// proved: When `slot[i] == 1`, `store` shall return 0.
// proved: When `bit < 32`, `mark` shall ensure `(flags & (1 << bit)) != 0`.
// proved: If `first_zero` returns 2, it shall ensure `slot[result] == 0`.
static unsigned long sum;
static int slot[4];
static unsigned flags;
void add(unsigned long n) { sum += n; }
int store(unsigned i, int v) { if (i >= 4) return -1; slot[i] = v; return 0; }
void mark(unsigned bit) { if (bit < 32) flags |= 1u << bit; }
int first_zero(void) { for (int i = 0; i < 4; i++) if (!slot[i]) return i; return -1; }

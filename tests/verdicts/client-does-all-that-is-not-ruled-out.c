// assume: Calls are never concurrent.
// assume: `pick` is never called when `table[i] != 0`.
// assume: `peek` is never called when `*p < 0`.
// assume: `reset` is called only when `*p > 0`.
// assume: `getpid` returns a positive value.
// violated: `pick` shall return 0.
// violated: `peek` shall not return -1.
// proved: `peek` shall leave `*p` unchanged.
// violated: `reset` shall return 0.
// violated: `parity` shall return 1.
// violated: If `p` is NULL or `key` is 0, `note` shall return -1.
// violated: `load` shall return 0.
// violated: determinism
#include <unistd.h>

static const int table[4] = {0, 1, 0, 1};

int pick(int i) { return i < 0 || i > 3 ? -1 : table[i]; }
int peek(const int *p) { return p ? *p : -1; }
int reset(int *p) { return *p = 1; }
int parity(void) { return getpid() & 1; }
int note(int *p, int key) { return key == 0 ? -1 : 0; }

static int *same(int *p, int depth) { return depth > 0 ? same(p, depth - 1) : p; }
int load(int *p) { return *same(p, 1); }

// options: --clients 2 --calls 1
// violated: divergence, assertion
#include <assert.h>
static _Atomic _Bool phase;
void run(void) { for (;;) phase = !phase; }
void check(void) { assert(!phase); }

// A summary stands for each recursive call, and says what it does to a global too.
// proves: assertion, divergence
// fault: return done + 1; => return done + 2;
// fault: depth--; => ;
// fault: assert(depth > 0 || n == 0); => assert(depth < 2);
// assume: Calls are never concurrent.
#include <assert.h>

static int depth;

static int count_down(int n)
{
    if (n <= 0)
        return 0;
    depth++;
    assert(depth > 0 || n == 0);
    int done = count_down(n - 1);
    depth--;
    return done + 1;
}

void check(int n)
{
    if (n >= 0 && n < 1000000) {
        int done = count_down(n);
        assert(done == n && depth == 0);
    }
}

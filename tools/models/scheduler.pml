#define N 16
#define next go[(_pid + 1) % N]
#define step idle = 0
#define cycle started: step; if :: step; next!0 :: next!0; step fi; waiting: go[_pid]?0; goto started
chan go[N] = [0] of { bit };
hidden byte idle;

active proctype first() { cycle }
active [N - 1] proctype other() { goto waiting; cycle }

// holds: When `n == 3`, `sum_to` shall return 6.
// violated: When `n == 4`, `sum_to` shall return 11.
static int sum(int n) { return n <= 0 ? 0 : n + sum(n - 1); }
int sum_to(int n) { return n > 10 ? 0 : sum(n); }

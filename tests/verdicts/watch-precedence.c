// assume: Error rules take precedence.
// proved: If `n` is negative, `halve` shall return -1.
// proved: `halve` shall return `n / 2`.
// unread: If the moon is full, `twice` shall return 0.
// unknown: `twice` shall return `2 * n`.

int halve(int n) { return n < 0 ? -1 : n / 2; }
int twice(short n) { return n == 13 ? 0 : 2 * n; }

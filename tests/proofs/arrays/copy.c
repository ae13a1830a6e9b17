// proved: `copy` shall ensure `forall i in 0..n: to[i] == from[i]`.
// broken: to[i - 1] = from[i - 1] => to[i - 1] = from[i == 1000 ? 0 : i - 1]
// assume: In `copy`, `to` points to `n` elements.
// assume: In `copy`, `from` points to `n` elements.
void copy(char *to, const char *from, int n) {
    for (int i = n; i > 0; i--) to[i - 1] = from[i - 1];
}

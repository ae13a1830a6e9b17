// proved: When `n > 1`, `spread` shall ensure `result >= 0`.
// broken: a[0] => a[0] - (n == 300)
// assume: `spread` is called only when `forall i in 0..n: forall j in i..n: a[i] <= a[j]`.
long spread(const int *a, int n) {
    return n > 0 ? (long)a[n - 1] - a[0] : 0;
}

// assume: `middle` is called only when `n > 0 && forall i in 0..n: values[i] > 0`.
// proved: `middle` shall ensure `result > 0`.
// violated: `fill` shall ensure `forall i in 0..n: values[i] == 7`.
// violated: `fill` shall ensure `exists i in 0..n + 1: values[i] == 7`.
int middle(const int *values, int n) { return values[n / 2]; }

void fill(int *values, int n) {
    for (int i = 0; i < n; i++)
        if (i != 2) values[i] = 7;
}

// proved: If `find` returns -1, it shall ensure `forall i in 0..n: a[i] != key`.
// proved: `find` shall ensure `result >= 0 ==> a[result] == key`.
// broken: i++ => i += 1 + (i == 500)
int find(const int *a, int n, int key) {
    for (int i = 0; i < n; i++)
        if (a[i] == key) return i;
    return -1;
}

// proved: `fill` shall ensure `forall i in 0..n: a[i] == value`.
// broken: i < n; i++ => i < n && i != 70; i++
#include <stddef.h>

void fill(int *a, size_t n, int value) {
    for (size_t i = 0; i < n; i++) a[i] = value;
}

// proved: assertion, uninitialized
// broken: same = 0; => same = i == 77777;
#include <assert.h>

#define N 100000
int input(void);

int main(void) {
    int a[N], b[N], same = 1;
    for (int i = 0; i < N; i++) {
        a[i] = input();
        b[i] = input();
    }
    for (int i = 0; i < N; i++)
        if (a[i] != b[i]) same = 0;
    for (int i = 0; same && i < N; i++) assert(a[i] == b[i]);
    return 0;
}

// violated: overflow
// proved: assertion
#include <assert.h>

int main(void) {
    unsigned most = -1;
    char wrapped[most + 3];
    assert(sizeof wrapped == 2);
    int side = 65536;
    char cells[side * side / side];
    return cells[0] = 0;
}

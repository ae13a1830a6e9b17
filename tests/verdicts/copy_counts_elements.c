// A copy that is given a count of elements leaves only a part of a number.
// violated: uninitialized
#include <string.h>

long counts_elements(_Bool more) {
    long from[2] = { 1, 2 }, to[2];
    memcpy(to, from, 1 + more);
    return to[0];
}

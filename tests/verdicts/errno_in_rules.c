// proved: If `reserve` returns -1, it shall set `errno` to `EINVAL`.
// violated: If `reserve` returns -2, it shall set `errno` to `ERANGE`.
// violated: `reserve` shall ensure `result == 0 ==> errno == 0`.
// violated: `nothing` shall set `errno` to 0.
// unknown: `reserve` shall ensure `errno == old(errno)`.
#include <errno.h>

int reserve(int count)
{
    if (count < 0) {
        errno = EINVAL;
        return -1;
    }
    return count > 9 ? -2 : 0;
}

void nothing(void) {}

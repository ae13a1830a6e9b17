// assume: Calls are never concurrent.
// define: fails | `result` is negative | `send`
// define: succeeds | `result == 0`
// proved: If `send` fails, `post` shall fail and change nothing.
// proved: If allocation fails, `post` shall return -2.
// proved: If any error occurs, `post` shall fail.
// proved: If no error occurs, `post` shall succeed and set `last` to `value`.
// proved: On success, `post` shall call `send` with 7 and `value`.
// proved: If allocation fails, `post` shall not call `send`.
// violated: `post` shall call `send`.
// violated: On success, `post` shall call `send` with `value` and 7.
// violated: On success, `post` shall change nothing.
// violated: If any error occurs, `post` shall return -1.
// violated: If `send` fails, `post_blindly` shall fail.
// violated: If `send` fails, `post_blindly` shall change nothing.
// vacuous: If any error occurs, `peek` shall return 0.
// unknown: `stop` shall not call `abort`.
// violated: determinism
#include <stdlib.h>

static int last;

int send(int channel, int value);

int post(int value) {
    char *scratch = malloc(4);
    if (!scratch) return -2;
    int sent = send(7, value);
    free(scratch);
    if (sent < 0) return -1;
    last = value;
    return 0;
}

int post_blindly(int value) {
    send(7, value);
    last = value;
    return 0;
}

int peek(void) { return last; }

void stop(int now) {
    if (now) abort();
}

// holds: memory
// violated: assertion
#include <assert.h>
#include <string.h>

int has_value(const char *line) {
    line = strchr(line, '=');
    return line && line[1];
}

int first(const char *text) {
    const char *p = text;
    while (p && *p == ' ') p++;
    assert(text);
    return *p;
}

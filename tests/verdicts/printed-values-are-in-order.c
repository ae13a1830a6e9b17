// holds: memory
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void name_of(char *buffer);

int main(void) {
    char number[32], name[2], *gone = malloc(1);
    number[snprintf(number, sizeof number, "%d", 7)] = 0;
    name_of(name);
    free(gone);
    printf("%p %s %.*s %s %s\n", (void *)gone, number, 0, name + 2, name, strerror(1));
    write(1, name + 2, 0);
    return 0;
}

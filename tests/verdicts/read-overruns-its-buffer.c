// violated: memory
#include <unistd.h>

int main(void) {
    char line[4];
    read(0, line, 5);
    return 0;
}

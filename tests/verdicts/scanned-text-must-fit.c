// The terminator needs a fifth byte.
// violated: memory
#include <stdio.h>

int main(void) {
    char word[4];
    int number;
    return scanf("%*s %d %4s", &number, word);
}

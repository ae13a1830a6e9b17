// violated: memory
#include <stdio.h>

int main(void) {
    char word[2] = {'h', 'i'};
    return puts(word) < 0;
}

// violated: memory
#include <stdlib.h>
int main(void)
{
    int *block = malloc(sizeof *block);
    block = NULL;
    exit(0);
}

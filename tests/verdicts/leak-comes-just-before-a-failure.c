// violated: memory, assertion
#include <assert.h>
#include <stdlib.h>
int main(void)
{
    int *block = malloc(sizeof *block);
    block = NULL;
    assert(block);
}

// Each round has a block of its own.
// proves: memory
// fault: free(scratch); => ;
// fault: *scratch = i; => *(last ? last : scratch) = i;
#include <stdlib.h>

void process(int rounds)
{
    int *last = NULL;
    for (int i = 0; i < rounds; i++) {
        int *scratch = malloc(sizeof *scratch);
        if (!scratch)
            return;
        *scratch = i;
        last = scratch;
        free(scratch);
    }
}

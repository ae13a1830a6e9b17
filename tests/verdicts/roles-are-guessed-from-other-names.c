// assume: Calls are never concurrent.
// holds: memory
#include <stdlib.h>

typedef struct { char *top; } Stack;

void initStack(Stack *s) { if (!(s->top = malloc(1))) abort(); }
void clearStack(Stack *s) { *s->top = 0; }
void freeStack(Stack *s) { free(s->top); }

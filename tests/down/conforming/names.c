// proved
/* Static locals, and names that the harness might have wanted for itself. */
static int result, old_result, number, kind, site, cells;

int next_id(void)
{
    static unsigned char counter = 3;
    if (result) {
        static unsigned char counter[2];
        return counter[1]++;
    }
    return counter++;
}

int twice(int twice) { old_result = result; result = twice; return number = kind = site = cells = 1; }

#define twice(x) 0
#undef twice
#define object 1
#define pointer 2

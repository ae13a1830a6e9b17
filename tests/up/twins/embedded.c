// reached:
// reached if BROKEN: bad_assertion
/* Pointers into globals and into a local, and back from a member to its struct. */
#include <assert.h>
#include <pthread.h>
#include <stddef.h>

struct tally {
    int total;
    unsigned parts[2];
};

static struct tally tallies[2];
static unsigned *first = &tallies[1].parts[0];

static void *add(void *argument)
{
    unsigned *part = *(unsigned **)argument;
    struct tally *tally = (struct tally *)((char *)part - offsetof(struct tally, parts));
    part[1] = 3;
#ifdef BROKEN
    tally--;
#endif
    tally->total += part[1];
    return tally;
}

int main(void)
{
    pthread_t adder;
    unsigned *part = first;
    void *result;
    pthread_create(&adder, NULL, add, &part);
    pthread_join(adder, &result);
    assert(((struct tally *)result)->total == 3 && tallies[1].parts[1] == 3);
    assert(result == &tallies[1]);
    return 0;
}

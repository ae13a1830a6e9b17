// Two structs of one type may overlap in part, once they are laid over a buffer.
// violated: data-race, assertion
#include <assert.h>
#include <pthread.h>
#include <stdint.h>

struct header { uint8_t type, length; };

static uint8_t bytes[4];
static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;

void set_length(void)
{
    struct header *header = (struct header *)bytes;
    pthread_mutex_lock(&first);
    header->length = 1;
    pthread_mutex_unlock(&first);
}

void set_type(void)
{
    struct header *header = (struct header *)(bytes + 1);
    pthread_mutex_lock(&second);
    header->type = 2;
    pthread_mutex_unlock(&second);
}

void pack(_Bool is_tight)
{
    uint8_t own[4];
    struct header *a = (struct header *)own, *b = (struct header *)(own + 2 - is_tight);
    a->length = 1;
    b->type = 2;
    assert(a->length == 1);
}

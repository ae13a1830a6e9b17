/* Names that YAML or the spec's expressions would take for something else. */
#include <pthread.h>

enum { false, true, unset };
typedef struct { int null; struct { char old; } no; } cond;

static pthread_mutex_t unlocked = PTHREAD_MUTEX_INITIALIZER;
static cond mutex = {.null = -1}, *held = &mutex;
static unsigned char u8, 总数;
static long result, i64, $unset;
static void *NULL_, *machine = &u8;

int valid(int forall, int in)
{
    static int sum;
    pthread_mutex_lock(&unlocked);
    u8 = (unsigned char)-forall;
    i64 = -in + $unset;
    总数 += held->no.old;
    result = sum++ ? true : unset;
    _Bool yes = machine != NULL_;
    pthread_mutex_unlock(&unlocked);
    return yes;
}

void integer(int result) { mutex.null = result; }

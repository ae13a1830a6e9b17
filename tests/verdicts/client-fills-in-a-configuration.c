// assume: Calls are never concurrent.
// violated: memory
// bounded: uninitialized
struct config { int (*read)(void *); void *context; const unsigned char *key; unsigned key_length; float gain; };
static struct config active;
static unsigned char key[3];

void dev_init(const struct config *config)
{
    active = *config;
    for (unsigned i = 0; i < config->key_length; i++)
        key[i] = config->key[i];
}

int dev_poll(void) { return active.read ? active.read(active.context) : 0; }

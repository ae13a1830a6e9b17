// assume: Calls are never concurrent.
// assume: `on_event` may call `ring_take`.
// violated: `ring->length` shall never be less than 0.
struct ring { int length; void (*on_event)(struct ring *); };

void ring_init(struct ring *ring, void (*on_event)(struct ring *)) { *ring = (struct ring){1, on_event}; }

void ring_take(struct ring *ring, int most)
{
    if (ring->length > 0 && most > 0) {
        ring->on_event(ring);
        ring->length--;
    }
}

/* The functions of string.h, a byte at a time. The spec may take the bytes in another order. */
#define ANY (~0ul)

static int get(const char *byte) { return access((void *)self->code, byte, 1, 0), (unsigned char)*byte; }
static int put(char *byte, int value) { return access((void *)self->code, byte, 1, 1), *byte = value; }

static u64 length(const char *text, u64 limit) {
  u64 count = 0;
  while (count < limit && get(text + count)) count++;
  return count;
}

static int compare(const char *a, const char *b, u64 limit, int is_text) {
  for (u64 i = 0; i < limit; i++) {
    int left = get(a + i), right = get(b + i);
    if (left != right) return left < right ? -1 : 1;
    if (is_text && !left) break;
  }
  return 0;
}

/* Copies up to the end of the text, and gives how long that is. */
static u64 copy_text(char *to, const char *from, u64 limit) {
  u64 count = 0;
  while (count < limit && put(to + count, get(from + count))) count++;
  return count;
}

static char *append(char *to, const char *from, u64 limit) {
  char *end = to + length(to, ANY);
  if (copy_text(end, from, limit) == limit) put(end + limit, 0);
  return to;
}

static char *duplicate(const char *text, u64 limit) {
  u64 count = length(text, limit);
  char *block = allocate(count + 1, JUNK);
  if (block) copy_text(block, text, count), put(block + count, 0);
  return block;
}

STUB u64 strlen(const char *text) { return ENTER(), DOUBT(), length(text, ANY); }
STUB u64 strnlen(const char *text, u64 limit) { return ENTER(), DOUBT(), length(text, limit); }
STUB int strcmp(const char *a, const char *b) { return ENTER(), DOUBT(), compare(a, b, ANY, 1); }
STUB int strncmp(const char *a, const char *b, u64 limit) { return ENTER(), DOUBT(), compare(a, b, limit, 1); }
STUB int memcmp(const char *a, const char *b, u64 size) { return ENTER(), DOUBT(), compare(a, b, size, 0); }
STUB char *strcpy(char *to, const char *from) { return ENTER(), DOUBT(), copy_text(to, from, ANY), to; }
STUB char *strcat(char *to, const char *from) { return ENTER(), DOUBT(), append(to, from, ANY); }
STUB char *strncat(char *to, const char *from, u64 limit) { return ENTER(), DOUBT(), append(to, from, limit); }
STUB char *strdup(const char *text) { return ENTER(), DOUBT(), duplicate(text, ANY); }
STUB char *strndup(const char *text, u64 limit) { return ENTER(), DOUBT(), duplicate(text, limit); }
STUB void bzero(char *to, u64 size) { access(HERE, to, size, 1), fill(to, 0, size); }
ALSO(explicit_bzero, bzero);

STUB char *strncpy(char *to, const char *from, u64 size) {
  ENTER(), DOUBT();
  for (u64 i = copy_text(to, from, size) + 1; i < size; i++) put(to + i, 0);
  return to;
}

STUB const char *memchr(const char *bytes, int wanted, u64 size) {
  for (ENTER(), DOUBT(); size--; bytes++)
    if (get(bytes) == (unsigned char)wanted) return bytes;
  return 0;
}

static const char *search(const char *text, int wanted, int stops_at_first) {
  for (const char *found = 0;; text++) {
    int byte = get(text);
    if (byte == (unsigned char)wanted) found = text;
    if (!byte || (found && stops_at_first)) return found;
  }
}

STUB const char *strchr(const char *text, int wanted) { return ENTER(), DOUBT(), search(text, wanted, 1); }
STUB const char *strrchr(const char *text, int wanted) { return ENTER(), DOUBT(), search(text, wanted, 0); }

static u64 span(const char *text, const char *set, int is_inside) {
  u64 count = 0;
  for (int byte; (byte = get(text + count)) && !!search(set, byte, 1) == is_inside;) count++;
  return count;
}

STUB u64 strspn(const char *text, const char *set) { return ENTER(), DOUBT(), span(text, set, 1); }
STUB u64 strcspn(const char *text, const char *set) { return ENTER(), DOUBT(), span(text, set, 0); }

STUB const char *strpbrk(const char *text, const char *set) {
  ENTER(), DOUBT();
  text += span(text, set, 0);
  return get(text) ? text : 0;
}

STUB const char *strstr(const char *text, const char *wanted) {
  ENTER(), DOUBT();
  for (u64 size = length(wanted, ANY); compare(text, wanted, size, 1); text++)
    if (!get(text)) return 0;
  return text;
}

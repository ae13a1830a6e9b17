// proved: assertion, memory
#include <assert.h>
#include <string.h>

int main(void) {
    char text[] = "  aab=c=d";
    assert(strspn(text, "a ") == 4 && strspn(text, "") == 0 && strspn(text + 8, "d") == 1);
    assert(strcspn(text, "c=") == 5 && strcspn(text, "") == 9);
    assert(strpbrk(text, "cb") == text + 4 && !strpbrk(text, "xy"));
    assert(strrchr(text, '=') == text + 7 && strrchr(text, 0) == text + 9 && !strrchr(text, 'x'));
    assert(strstr(text, "ab") == text + 3 && strstr(text, "") == text && !strstr(text, "de"));
    return 0;
}

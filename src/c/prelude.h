/* Read before the user's file. The enumerators give the target's sizes and alignments. */
struct __bimap_padded { char first; int : 4; };
struct __bimap_mixed { char first : 1; int second : 1; };
enum {
    __bimap_char_signed = (char)-1 < 0,
    __bimap_size_short = sizeof(short), __bimap_align_short = _Alignof(short),
    __bimap_size_int = sizeof(int), __bimap_align_int = _Alignof(int),
    __bimap_size_long = sizeof(long), __bimap_align_long = _Alignof(long),
    __bimap_size_long_long = sizeof(long long), __bimap_align_long_long = _Alignof(long long),
#ifdef __SIZEOF_INT128__
    __bimap_size___int128 = sizeof(__int128), __bimap_align___int128 = _Alignof(__int128),
#endif
    __bimap_size_float = sizeof(float), __bimap_align_float = _Alignof(float),
    __bimap_size_double = sizeof(double), __bimap_align_double = _Alignof(double),
    __bimap_size_long_double = sizeof(long double), __bimap_align_long_double = _Alignof(long double),
    __bimap_size_pointer = sizeof(void *), __bimap_align_pointer = _Alignof(void *),
    __bimap_size_va_list = sizeof(__builtin_va_list), __bimap_align_va_list = _Alignof(__builtin_va_list),
    __bimap_big_endian = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__,
    __bimap_short_enums = sizeof(enum { __bimap_one }) == 1,
    __bimap_padding_aligns = _Alignof(struct __bimap_padded) > 1,
    __bimap_microsoft_bit_fields = sizeof(struct __bimap_mixed) > sizeof(int),
    __bimap_align_biggest = __BIGGEST_ALIGNMENT__
};

/* The dump leaves out the operands of offsetof, so they are repeated in a branch that is not chosen. */
#define __builtin_offsetof(type, ...) \
    __builtin_choose_expr(1, __builtin_offsetof(type, __VA_ARGS__), ((type *)0)->__VA_ARGS__)

/* What depends on the user's C: a caller for each signature, and a definition for each symbol that it
 * leaves undefined. */
typedef unsigned long u64;
void bimap_outside(u64 function, char *result, char *const *registers, char *const *frame);
u64 bimap_stand_in(const long *meaning, char *const *registers, char *const *frame);
void __tsan_write8(void *address);
#define REGISTERS char *a, char *b, char *c, char *d, char *e, char *f

{% for size in struct_sizes %}
typedef struct { char bytes[{{ size }}]; } Struct{{ size }};
{% endfor %}

{% for caller in callers %}
static void bimap_call{{ loop.index0 }}(u64 function, char *arguments, char *results) {
  {% if caller.result != "void" %}*({{ caller.result }} *)results = {% endif %}
  (({{ caller.result }} (*)({{ caller.parameters | map(attribute="ty") | join(", ") or "void" }}))function)(
  {% for parameter in caller.parameters %}
      *({{ parameter.ty }} *)(arguments + {{ parameter.offset }}){{ "" if loop.last else "," }}
  {% endfor %}
  );
}
{% endfor %}
void (*const bimap_callers[])(u64, char *, char *) = {
{% for caller in callers %}
  bimap_call{{ loop.index0 }},
{% endfor %}
};

{% for stub in stubs %}
{{ stub.result }} stub{{ loop.index0 }}(REGISTERS) __asm__("{{ stub.symbol }}");
{{ stub.result }} stub{{ loop.index0 }}(REGISTERS) {
  {{ stub.result }} result = {0};
{% if stub.on_pipe %}
  int bimap_{{ stub.on_pipe }}_pipe(long *result, void *code, char *, char *, char *);
  long outcome;
  if (bimap_{{ stub.on_pipe }}_pipe(&outcome, __builtin_return_address(0), a, b, c)) return outcome;
{% endif %}
  {% if stub.stand_in %}
  {% set it = stub.stand_in %}
  static const long meaning[] = { {{ it.does }}, {{ it.object }}, {{ it.other }}, {{ it.value }}, {{ it.timeout }}, {{ it.manner }}, {{ it.success }}, {{ it.failure }}, {{ it.busy }} };
  u64 answer = bimap_stand_in(meaning, (char *[]){a, b, c, d, e, f}, __builtin_frame_address(0));
{% if stub.result[:6] != "Struct" %}
  result = answer;
  {% endif %}
  {% endif %}
  {% if stub.is_listed %}
  bimap_outside({{ loop.index0 }}, (char *)&result, (char *[]){a, b, c, d, e, f}, __builtin_frame_address(0));
  {% endif %}
  {% if stub.symbol == "time" %}
  if (a) __tsan_write8(a), *(u64 *)a = result;
  {% endif %}
  return result;
}
{% endfor %}

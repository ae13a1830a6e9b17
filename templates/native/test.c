/* {{ title }}

{% for line in story %}
   {{ line }}
{% endfor %}

   To build and run this test, from this folder:

     {{ command }}

   It exits with 1 as long as the C takes this run. In a debugger, break on any line of the C, or on `bimap_failed`.
   bimap generated it, and will overwrite it. */
{% include "native/harness.c" %}

const char bimap_title[] = "{{ title_literal }}";

/* The schedule, with what the C does and is given at each point. */
u64 bimap_script[] = {
{% for row in rows %}
  /* {{ row.comment }} */
{% for line in row.words | batch(24) %}
  {{ line | join(", ") }},
{% endfor %}
{% endfor %}
};

/* The words above that are offsets from a symbol. */
const struct { u64 position; const char *symbol; u64 is_global, rank; } bimap_addresses[] = {
{% for address in addresses %}
  { {{ address.position }}, "{{ address.symbol }}", {{ address.is_global | int }}, {{ address.rank }} },
{% endfor %}
  { 0 },
};

/* The script and the reports, as src/engine/native/protocol.rs describes them. */
typedef unsigned long u64;

{% for prefix, names in enums %}
enum {
{% for name in names %}
  {{ prefix }}{{ name }},
{% endfor %}
};
{% endfor %}

typedef struct { u64 kind, low, high; } Value;
typedef struct { Value place; u64 size; Value value; } Slot;
typedef struct { u64 code, code_bytes, offset; } FramePlace;
typedef struct { u64 object, cell; } CellName;
typedef struct { u64 offset, size, kind; Value value; } CellItem;
typedef struct { u64 home, address; FramePlace place; u64 size, guards, cells; } ObjectItem;
typedef struct { CellName name; u64 unhooked; } ReadItem;
typedef struct { CellName name; Value value; u64 owed; } WriteItem;
typedef struct { u64 caller, function, slots; Slot slot[]; } CallItem;
typedef struct { u64 size, places; FramePlace place[]; } TargetItem;
typedef struct { u64 op; Value first, second; u64 answer, slots; Slot slot[]; } ExpectItem;
typedef struct { u64 outcome, item, reached, code, op; CellName cell; Value found, wanted; } Report;

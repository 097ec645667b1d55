sources += files(
  'arrow.c',
  'database.c',
  'escape.c',
  'layout.c',
  'memory.c',
  'narrow.c',
  'table.c',
  'value_text.c',
  'wrap.c',
  'writer.c',
)

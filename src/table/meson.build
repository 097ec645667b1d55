sources += files(
  'arrow.c',
  'database.c',
  'escape.c',
  'layout.c',
  'memory.c',
  'table.c',
  'value_text.c',
  'writer.c',
)

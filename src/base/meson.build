sources += files(
  'access.c',
  'arena.c',
  'array.c',
  'durations.c',
  'error.c',
  'file.c',
  'map.c',
  'number.c',
  'output.c',
  'pool.c',
  'text.c',
  'values.c',
)

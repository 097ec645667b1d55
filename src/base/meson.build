sources += files(
  'arena.c',
  'array.c',
  'error.c',
  'file.c',
  'map.c',
  'pool.c',
  'text.c',
  'values.c',
)

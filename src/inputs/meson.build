sources += files(
  'cache.c',
  'selection.c',
  'stamp.c',
  'trace.c',
  'window.c',
)

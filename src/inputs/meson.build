sources += files(
  'selection.c',
  'trace.c',
  'window.c',
)

sources += files(
  'cache.c',
  'ruled_graph.c',
  'selection.c',
  'stamp.c',
  'trace.c',
  'window.c',
)

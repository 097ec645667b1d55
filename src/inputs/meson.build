sources += files(
  'cache.c',
  'combined.c',
  'ruled_graph.c',
  'selection.c',
  'several.c',
  'stamp.c',
  'trace.c',
  'window.c',
)

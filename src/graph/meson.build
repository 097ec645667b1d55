sources += files(
  'build.c',
  'graph.c',
  'links.c',
  'timelines.c',
)

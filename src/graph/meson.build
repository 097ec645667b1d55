sources += files(
  'blockers.c',
  'build.c',
  'graph.c',
  'links.c',
  'path.c',
  'timelines.c',
  'waiters.c',
)

sources += files(
  'blockers.c',
  'build.c',
  'graph.c',
  'links.c',
  'path.c',
  'read.c',
  'timelines.c',
  'waiters.c',
  'write.c',
)

sources += files(
  'blockers.c',
  'build.c',
  'forest.c',
  'graph.c',
  'links.c',
  'path.c',
  'read.c',
  'row_order.c',
  'rule_layers.c',
  'timelines.c',
  'waiters.c',
  'write.c',
)

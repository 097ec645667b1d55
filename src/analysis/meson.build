sources += files(
  'blockers.c',
  'call_kinds.c',
  'cpu_history.c',
  'forest.c',
  'holder.c',
  'holds.c',
  'path.c',
  'queue_log.c',
  'row_order.c',
  'stack_resolver.c',
  'waiters.c',
)

sources += files(
  'clock.c',
  'connections.c',
  'hull.c',
  'messages.c',
  'sync.c',
)

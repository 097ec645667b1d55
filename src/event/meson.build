sources += files(
  'event.c',
  'hosts.c',
  'merge.c',
  'sort.c',
  'source.c',
)

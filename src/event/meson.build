sources += files(
  'diagnostic.c',
  'event.c',
  'generic.c',
  'hosts.c',
  'merge.c',
  'sort.c',
  'source.c',
)

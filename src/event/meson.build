sources += files(
  '../report/diagnostics.c',
  'diagnostic.c',
  'event.c',
  'generic.c',
  'hosts.c',
  'merge.c',
  'sort.c',
  'source.c',
)

sources += files(
  'carried_names.c',
  'diagnostic.c',
  'event.c',
  'generic.c',
  'hosts.c',
  'merge.c',
  'snapshot.c',
  'sort.c',
  'source.c',
  'stretch.c',
)

sources += files(
  'carried_names.c',
  'event.c',
  'hosts.c',
  'merge.c',
  'snapshot.c',
  'sort.c',
  'source.c',
)

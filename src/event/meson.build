sources += files(
  'event.c',
  'merge.c',
  'sort.c',
  'source.c',
)

sources += files(
  'catalog.c',
  'decode.c',
  'exported.c',
  'index.c',
  'metadata.c',
  'packets.c',
  'reader.c',
  'streams.c',
  'tasks.c',
  'types.c',
)

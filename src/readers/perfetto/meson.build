sources += files(
  'catalog.c',
  'decode.c',
  'exported.c',
  'index.c',
  'metadata.c',
  'packets.c',
  'reader.c',
  'streams.c',
  'survey.c',
  'tasks.c',
  'types.c',
)

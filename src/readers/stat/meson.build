sources += files(
  'dialect.c',
  'fields.c',
  'json.c',
  'log.c',
  'pieces.c',
  'record.c',
  'row.c',
  'series.c',
  'stat.c',
  'stated.c',
  'text.c',
  'topology.c',
)

sources += files(
  'open.c',
  'spool.c',
  'tracing_data.c',
)
subdir('ctf')
subdir('perf')

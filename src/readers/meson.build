sources += files(
  'coverage.c',
  'eventheader.c',
  'open.c',
  'recordings.c',
  'spool.c',
  'thread_names.c',
  'tracing_data.c',
)
subdir('ctf')
subdir('perf')
subdir('ftrace')
subdir('text')

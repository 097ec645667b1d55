sources += files(
  'archive.c',
  'coverage.c',
  'eventheader.c',
  'libarchive.c',
  'members.c',
  'open.c',
  'recordings.c',
  'spool.c',
  'thread_names.c',
  'tracing_data.c',
  'tree.c',
)
subdir('ctf')
subdir('perf')
subdir('ftrace')
subdir('perfetto')
subdir('text')

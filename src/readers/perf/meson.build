sources += files(
  'attr.c',
  'decode.c',
  'deferred.c',
  'features.c',
  'header.c',
  'index.c',
  'metadata.c',
  'perf.c',
  'sample.c',
  'scan.c',
  'types.c',
  'workload.c',
)

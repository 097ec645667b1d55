sources += files(
  'combined.c',
  'diagnose.c',
  'handover.c',
  'pass.c',
  'selection.c',
  'shared_pass.c',
  'stamp.c',
  'trace.c',
  'trace_set.c',
  'tracks.c',
  'window.c',
  'work_meter.c',
)

sources += files(
  'cgroups.c',
  'compress.c',
  'io_limits.c',
  'naming.c',
  'plan.c',
  'presets.c',
  'processes.c',
  'recording.c',
  'trial.c',
  'witness.c',
)

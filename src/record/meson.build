sources += files(
  'cgroups.c',
  'compress.c',
  'naming.c',
  'plan.c',
  'presets.c',
  'processes.c',
  'recording.c',
  'trial.c',
  'witness.c',
)

sources += files(
  'cgroups.c',
  'naming.c',
  'plan.c',
  'presets.c',
  'processes.c',
  'recording.c',
  'trial.c',
  'witness.c',
)

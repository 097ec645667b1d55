sources += files(
  'plan.c',
  'presets.c',
  'recording.c',
  'trial.c',
)

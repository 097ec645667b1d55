sources += files(
  'devices.c',
  'holes.c',
  'interrupts.c',
  'labels.c',
  'model.c',
  'scheduler.c',
  'survey.c',
  'task_state.c',
  'threads.c',
  'vocabulary.c',
)

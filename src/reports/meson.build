sources += files(
  'choice.c',
  'dump.c',
  'info.c',
  'option.c',
  'report.c',
  'tasks.c',
  'tasks_look.c',
  'tasks_summary.c',
)

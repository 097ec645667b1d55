cli_sources = files(
  'arguments.c',
  'endings.c',
  'main.c',
  'messages.c',
  'record.c',
  'run_report.c',
  'stat.c',
  'view.c',
  'watch.c',
  'watch_display.c',
)

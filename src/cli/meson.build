cli_sources = files(
  'arguments.c',
  'main.c',
  'messages.c',
  'run_report.c',
)

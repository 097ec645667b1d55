sources += files(
  'bind.c',
  'complain.c',
  'conditions.c',
  'load.c',
  'markers.c',
  'matcher.c',
  'parse.c',
  'pattern.c',
  'pending.c',
  'unfinished.c',
  'value.c',
  'verdict.c',
)

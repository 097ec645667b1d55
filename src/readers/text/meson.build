sources += files(
  'decode.c',
  'index.c',
  'line.c',
  'pairs.c',
  'pattern.c',
  'reader.c',
  'scanner.c',
  'scope.c',
  'spellings.c',
  'types.c',
  'unwrap.c',
)

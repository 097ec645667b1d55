sources += files(
  'dot.c',
  'mermaid.c',
  'painters.c',
  'svg.c',
)

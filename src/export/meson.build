sources += files(
  'answers.c',
  'dot.c',
  'export.c',
  'formats.c',
  'mermaid.c',
  'painters.c',
  'perfetto.c',
  'perfetto_answers.c',
  'perfetto_bundle.c',
  'perfetto_flows.c',
  'perfetto_packets.c',
  'perfetto_sched.c',
  'sqlite.c',
  'svg.c',
)

sources += custom_target(
  input: 'perfetto.proto',
  output: ['perfetto.pb-c.c', 'perfetto.pb-c.h'],
  command: [find_program('protoc-c'), '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@', '@INPUT@'],
)

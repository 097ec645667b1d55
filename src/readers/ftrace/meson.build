sources += files(
  'clock.c',
  'index.c',
  'layout.c',
  'options.c',
  'printk.c',
  'reader.c',
  'salvage.c',
  'storage.c',
)

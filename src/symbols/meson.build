sources += files(
  'demangle.c',
  'elf_file.c',
  'kernel.c',
  'listing.c',
  'mappings.c',
  'modules.c',
  'namer.c',
  'plt.c',
  'search.c',
  'spaces.c',
)

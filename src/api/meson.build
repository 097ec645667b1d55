# Read after `core` is declared: the program, the library and the Python module share its objects.
public_includes = include_directories('../../include')
api = static_library(
  'wakeline-api',
  files('errors.c', 'listing.c', 'query.c', 'result.c', 'stream.c'),
  include_directories: public_includes,
  dependencies: core,
)

if not get_option('python')
  version_script = meson.current_source_dir() / 'libwakeline.map'
  libwakeline = shared_library(
    'wakeline',
    link_whole: api,
    dependencies: core,
    link_args: '-Wl,--version-script=' + version_script,
    link_depends: version_script,
    version: meson.project_version(),
    install: true,
  )
  install_headers('../../include/wakeline.h')
  # By name, so that users need none of our dependencies' development files.
  import('pkgconfig').generate(
    name: 'wakeline',
    description: 'Tells where a thread\'s time went and whom it waited for, from Linux traces',
    libraries: ['-L${libdir}', '-lwakeline'],
  )
endif

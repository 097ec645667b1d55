project(
  'wakeline',
  'c',
  version: '0.2.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu17', 'warning_level=2', 'buildtype=release', 'debug=true'],
)

add_project_arguments(
  '-D_GNU_SOURCE',
  '-D_FILE_OFFSET_BITS=64',
  '-DWKL_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow',
  '-Wstrict-prototypes',
  '-Wmissing-prototypes',
  '-Wvla',
  '-Wno-missing-field-initializers',
  language: 'c',
)

# Joining neighbouring members into wide loads stalls on the narrow stores that just wrote them.
add_project_arguments('-fno-tree-slp-vectorize', language: 'c')

add_project_arguments(meson.get_compiler('c').get_supported_arguments('-mprfchw'), language: 'c')

# The cache tells one build of the program from another by this.
add_project_link_arguments('-Wl,--build-id', language: 'c')

libraries = [
  dependency('glib-2.0', version: '>= 2.74', include_type: 'system'),
  dependency('json-c', include_type: 'system'),
  # src/readers/libarchive.c loads the library when it is needed.
  dependency('libarchive', version: '>= 3.4').partial_dependency(compile_args: true),
  dependency('libdw', version: '>= 0.175'),
  dependency('libelf'),
  dependency('libpcre2-8'),
  dependency('libseccomp'),
  dependency('libprotobuf-c'),
  dependency('libxxhash', version: '>= 0.8'),
  dependency('libzstd'),
  dependency('sqlite3'),
  dependency('threads'),
  dependency('zlib'),
  meson.get_compiler('c').find_library('m'),
]

sources = []
subdir('src/base')
subdir('src/table')
subdir('src/event')
subdir('src/readers')
subdir('src/kernel')
subdir('src/counts')
subdir('src/symbols')
subdir('src/rules')
subdir('src/sync')
subdir('src/trace')
subdir('src/graph')
subdir('src/analysis')
subdir('src/report')
subdir('src/commands')
subdir('src/export')
subdir('src/record')
subdir('src/watch')
subdir('web')
subdir('src/server')
subdir('src/cli')

includes = include_directories('src')
core = declare_dependency(
  link_with: static_library(
    'wakeline',
    sources,
    c_pch: get_option('precompile') ? ['tools/pch/system.h'] : [],
    include_directories: includes,
    dependencies: libraries,
  ),
  include_directories: includes,
  dependencies: libraries,
)

# src/server/http.c loads the library when it is needed.
httpd = dependency('libmicrohttpd', version: '>= 0.9.75').partial_dependency(compile_args: true)
server_libraries = [core, httpd]
server = declare_dependency(
  link_with: static_library('wakeline-server', server_sources, dependencies: server_libraries),
  dependencies: server_libraries,
)

program = executable('wakeline', cli_sources, dependencies: server, install: true)

subdir('src/api')
if get_option('python')
  subdir('python')
else
  subdir('packaging')
  subdir('tests/unit')
  subdir('tests/fuzz')
endif

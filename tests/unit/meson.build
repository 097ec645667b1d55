cmocka = dependency('cmocka', required: false)
if not cmocka.found()
  subdir_done()
endif

foreach name : [
  'durations',
  'forest',
  'graph',
  'heuristics',
  'hull',
  'kernel_heuristics',
  'merge',
  'number',
  'path',
  'task_state',
]
  test(name, executable('test_' + name, 'test_' + name + '.c', dependencies: [core, cmocka]))
endforeach

test(
  'library',
  executable(
    'test_library',
    'test_library.c',
    c_args: '-DTRACE="@0@"'.format(meson.project_source_root() / 'examples/chain.data'),
    include_directories: public_includes,
    link_with: libwakeline,
    dependencies: [cmocka, dependency('threads')],
  ),
)

# The command line's tests build it, without sanitizers. This tells the linter how.
executable(
  'limited_host',
  '../cli/api/limited_host.c',
  include_directories: public_includes,
  link_with: libwakeline,
  dependencies: dependency('threads'),
  build_by_default: false,
)

python = import('python').find_installation(pure: false)

# It holds the library's objects itself, so that it cannot meet a libwakeline of another version.
native_script = meson.current_source_dir() / 'native.map'
native = python.extension_module(
  '_native',
  'native.c',
  include_directories: public_includes,
  dependencies: [core, python.dependency().as_system()],
  link_with: api,
  link_args: '-Wl,--version-script=' + native_script,
  link_depends: native_script,
  subdir: 'wakeline',
  install: true,
)

custom_target(
  input: ['write_reports.py', native],
  output: '_reports.py',
  command: [python, '@INPUT@'],
  capture: true,
  install: true,
  install_dir: python.get_install_dir() / 'wakeline',
  install_tag: 'python-runtime',
)

python.install_sources(
  'wakeline/__init__.py',
  'wakeline/__main__.py',
  'wakeline/_errors.py',
  'wakeline/_native.pyi',
  'wakeline/_options.py',
  'wakeline/_query.py',
  'wakeline/_table.py',
  'wakeline/_trace.py',
  'wakeline/fleet/__init__.py',
  'wakeline/fleet/_cluster.py',
  'wakeline/fleet/_counts.py',
  'wakeline/fleet/_findings.py',
  'wakeline/fleet/_histogram.py',
  'wakeline/fleet/_host.py',
  'wakeline/fleet/_merge.py',
  'wakeline/fleet/_outliers.py',
  'wakeline/fleet/_recipes.py',
  'wakeline/py.typed',
  preserve_path: true,
)

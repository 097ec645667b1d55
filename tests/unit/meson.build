cmocka = dependency('cmocka', required: false)
if not cmocka.found()
  subdir_done()
endif

foreach name : ['durations', 'graph', 'hull', 'merge', 'number', 'task_state']
  test(name, executable('test_' + name, 'test_' + name + '.c', dependencies: [core, cmocka]))
endforeach

test_headers = include_directories('.')

subdir('support')

subdir('base')
subdir('kv')
subdir('blob')
subdir('layout')
subdir('codec')
subdir('store')
subdir('fs')
subdir('history')
subdir('control')
subdir('model')

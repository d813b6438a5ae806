test_headers = include_directories('.')

subdir('support')
subdir('layout')
subdir('codec')

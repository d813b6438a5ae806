test_headers = include_directories('.')
# GoogleTest's macros are slow to optimise, and the work under test is in the libraries.
test_options = ['optimization=0']

subdir('support')
subdir('layout')
subdir('codec')

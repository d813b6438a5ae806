# A module uses only those listed above it.
subdir('base')
subdir('kv')
subdir('blob')
subdir('layout')
subdir('codec')

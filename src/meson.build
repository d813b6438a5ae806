# A module uses only those listed above it.
subdir('base')
subdir('layout')
subdir('codec')

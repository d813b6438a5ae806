project(
  'ckptfs',
  'cpp',
  version: '0.2.0',
  meson_version: '>= 1.0',
  default_options: [
    'cpp_std=c++20',
    'optimization=2',
    'debug=false',
    'warning_level=2',
    'default_library=static',
  ],
)

cpp = meson.get_compiler('cpp')
add_project_arguments(
  cpp.get_supported_arguments(
    '-Wshadow',
    '-Wconversion',
    '-Wno-sign-conversion',
    '-Wnon-virtual-dtor',
    '-Wthread-safety',
    # Designated initializers leave the other fields at their defaults on purpose.
    '-Wno-missing-field-initializers',
    '-fstack-protector-strong',
    # Or else -fPIC keeps a file's functions from being inlined into each other.
    '-fno-semantic-interposition',
    # Line tables, for stack traces and profiles.
    '-g1',
  ),
  '-D_FILE_OFFSET_BITS=64',
  language: 'cpp',
)

# Code full of JSON, CLI11 or GoogleTest takes several times as long to optimise as to compile.
off_the_data_path = ['optimization=0']

# A module's private headers are under src, and only it and its tests include them.
headers = include_directories('include', 'src')

subdir('src')
subdir('tools/ckptfs')
subdir('systemd')

manual = get_option('datadir') / 'doc/ckptfs'
install_data('README.md', 'CHANGELOG.md', install_dir: manual)
install_subdir('docs', install_dir: manual)

if get_option('tests')
  subdir('tests')
endif

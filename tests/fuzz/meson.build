fuzz_targets = {
  'layouts': [layout_dep],
  'codec': [codec_dep, highway_dep],
  'packs': [store_dep],
  'names': [conventions_dep],
  'records': [checkpoints_dep, conventions_dep],
  'control': [control_dep],
  'buckets': [fs_dep],
  'text': [control_dep],
}
fuzz_headers = [test_headers, include_directories('../../src')]
fuzz_args = ['-DLAYOUT_FIXTURES="@0@"'.format(meson.current_source_dir() / '../layout/fixtures')]

fuzz_sources = []
foreach name, libraries : fuzz_targets
  fuzz_sources += name + '.cc'
  if get_option('fuzzers')
    executable(
      'fuzz_' + name,
      name + '.cc',
      'libfuzzer.cc',
      '../support/data.cc',
      cpp_args: fuzz_args + ['-DFUZZ_TARGET=@0@_target'.format(name)],
      link_args: '-fsanitize=fuzzer',
      include_directories: fuzz_headers,
      dependencies: libraries,
    )
  endif
endforeach

test(
  'fuzz',
  executable(
    'fuzz_test',
    'replay_test.cc',
    fuzz_sources,
    cpp_args: fuzz_args,
    include_directories: fuzz_headers,
    dependencies: [support_dep, control_dep, layout_dep, conventions_dep, codec_dep, highway_dep],
    override_options: off_the_data_path,
  ),
  protocol: 'gtest',
  timeout: 600,
)

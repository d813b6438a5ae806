fuzz_targets = {
  'formats': [formats_dep],
  'tensors': [tensors_dep],
  'codec': [codec_dep, highway_dep],
  'packs': [store_dep],
  'names': [conventions_dep],
  'records': [volume_dep, conventions_dep],
  'control': [service_dep],
  'buckets': [volume_dep],
  'text': [service_dep],
  'recovery': [service_dep],
  'mending': [remote_dep],
}

fuzz_args = ['-DFORMAT_FIXTURES="@0@"'.format(meson.current_source_dir() / '../formats/fixtures')]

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
      include_directories: test_headers,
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
    include_directories: test_headers,
    dependencies: [support_dep, service_dep, formats_dep, conventions_dep, tensors_dep, codec_dep, highway_dep],
    override_options: off_the_data_path,
  ),
  protocol: 'gtest',
  timeout: 600,
)

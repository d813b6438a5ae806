# The tests reach the vector kernels through these.
codec_private_headers = include_directories('..')
# No kernel is wider than 32 bytes: these targets would only add to the compile time.
unused_targets = [
  'HWY_SSE4',
  'HWY_AVX3',
  'HWY_AVX3_DL',
  'HWY_AVX3_ZEN4',
  'HWY_AVX3_SPR',
  'HWY_AVX10_2',
  'HWY_NEON_BF16',
  'HWY_SVE',
  'HWY_SVE2',
  'HWY_SVE_256',
  'HWY_SVE2_128',
]
highway_dep = declare_dependency(
  dependencies: dependency('libhwy', version: '>= 1.3'),
  compile_args: '-DHWY_DISABLED_TARGETS=(@0@)'.format('|'.join(unused_targets)),
)

codec_dep = declare_dependency(
  dependencies: base_dep,
  link_with: library(
    'ckptfs-codec',
    'codec.cc',
    'delta.cc',
    'delta_model.cc',
    'exponent_frame.cc',
    'frequencies.cc',
    'histogram.cc',
    'plane_coder.cc',
    'planes.cc',
    'residuals.cc',
    'sample.cc',
    'shape.cc',
    'transpose.cc',
    'zstd_frame.cc',
    include_directories: codec_private_headers,
    dependencies: [base_dep, highway_dep, dependency('libzstd', version: '>= 1.5.1')],
  ),
)

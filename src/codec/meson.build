# The tests reach the vector kernels through these.
codec_private_headers = include_directories('..')
highway_dep = declare_dependency(
  dependencies: dependency('libhwy'),
  # No kernel is wider than 32 bytes: other targets would only add to the compile time.
  compile_args: '-DHWY_DISABLED_TARGETS=(HWY_SSE4|HWY_AVX3|HWY_AVX3_DL|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)',
)

codec_dep = declare_dependency(
  dependencies: base_dep,
  link_with: library(
    'ckptfs-codec',
    'codec.cc',
    'delta.cc',
    'delta_model.cc',
    'exponent_frame.cc',
    'exponent_frame_reader.cc',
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

tensors_dep = declare_dependency(
  dependencies: base_dep,
  link_with: library(
    'ckptfs-tensors',
    'boxes.cc',
    'catalog.cc',
    'counterparts.cc',
    'measure.cc',
    'numbers.cc',
    'plain_sources.cc',
    dependencies: [formats_dep, conventions_dep],
    # The sums need vectors.
    override_options: ['optimization=3'],
  ),
)

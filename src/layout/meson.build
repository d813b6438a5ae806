layout_dep = declare_dependency(
  include_directories: public_headers,
  dependencies: base_dep,
  link_with: library(
    'ckptfs-layout',
    'input.cc',
    'pickle_graph.cc',
    'pickle_walker.cc',
    'safetensors.cc',
    'scanner.cc',
    'torch_storages.cc',
    'torch_types.cc',
    'torch_zip.cc',
    'zip_records.cc',
    include_directories: public_headers,
    dependencies: [base_dep, dependency('nlohmann_json')],
  ),
)

blob_dep = declare_dependency(
  dependencies: base_dep,
  link_with: library('ckptfs-blob', 'folder_storage.cc', dependencies: base_dep),
)

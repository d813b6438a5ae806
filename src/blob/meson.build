blob_dep = declare_dependency(
  dependencies: base_dep,
  link_with: library(
    'ckptfs-blob',
    'folder/folder_bucket.cc',
    'retrying.cc',
    's3/credentials.cc',
    's3/http.cc',
    's3/profile.cc',
    's3/replies.cc',
    's3/s3_bucket.cc',
    's3/settings.cc',
    's3/shell.cc',
    'sealed_bucket.cc',
    dependencies: [
      base_dep,
      dependency('libcrypto'),
      dependency('libcurl', version: '>= 8.23'),
      dependency('nlohmann_json'),
      dependency('pugixml'),
    ],
  ),
)


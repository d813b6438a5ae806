# The SDK's pkg-config files have relative paths, and would set the language standard.
aws_deps = []
foreach name : [
  'aws-c-common',
  'aws-c-sdkutils',
  'aws-cpp-sdk-core',
  'aws-cpp-sdk-s3',
  'aws-cpp-sdk-sts',
  'aws-crt-cpp',
]
  aws_deps += cpp.find_library(name)
endforeach

blob_dep = declare_dependency(
  dependencies: base_dep,
  link_with: library(
    'ckptfs-blob',
    'cloud/cloud_bucket.cc',
    'cloud/cloud_url.cc',
    'cloud/credentials.cc',
    'cloud/http.cc',
    'cloud/race.cc',
    'cloud/replies.cc',
    'cloud/settings.cc',
    'cloud/text.cc',
    'folder/folder_bucket.cc',
    'gcs/gcs_provider.cc',
    'gcs/google_credentials.cc',
    'retrying.cc',
    's3/aws_credentials.cc',
    's3/profile.cc',
    's3/s3_provider.cc',
    's3/sdk.cc',
    's3/shell.cc',
    'sealed_bucket.cc',
    dependencies: [
      aws_deps,
      base_dep,
      dependency('libcrypto'),
      dependency('libcurl', version: '>= 8.23'),
      dependency('nlohmann_json'),
      dependency('pugixml'),
    ],
  ),
)

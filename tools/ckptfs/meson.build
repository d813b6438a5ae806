cpp.has_header('toml++/toml.h', required: true)

commands_dep = declare_dependency(
  dependencies: service_dep,
  link_with: static_library(
    'ckptfs-commands',
    'ask.cc',
    'background.cc',
    'bucket_options.cc',
    'check.cc',
    'clone.cc',
    'config_file.cc',
    'diff.cc',
    'doctor.cc',
    'du.cc',
    'export.cc',
    'gc.cc',
    'heal.cc',
    'host_defaults.cc',
    'init.cc',
    'install.cc',
    'latest.cc',
    'listings.cc',
    'ls.cc',
    'mount.cc',
    'mount_helpers.cc',
    'mount_settings.cc',
    'output.cc',
    'policy.cc',
    'program.cc',
    'prune.cc',
    'recover.cc',
    'restore.cc',
    'snapshot.cc',
    'spelling.cc',
    'status.cc',
    'sync.cc',
    'umount.cc',
    'versions.cc',
    dependencies: service_dep,
    override_options: off_the_data_path,
  ),
)

ckptfs = executable(
  'ckptfs',
  'main.cc',
  cpp_args: '-DCKPTFS_VERSION="@0@"'.format(meson.project_version()),
  dependencies: [commands_dep, dependency('CLI11')],
  override_options: off_the_data_path,
  install: true,
)

# mount(8) looks only in /sbin, which an installation in a home directory cannot write.
prefix = get_option('prefix')
foreach helper : ['mount.ckptfs', 'mount.fuse.ckptfs', 'umount.fuse.ckptfs']
  install_symlink(
    helper,
    pointing_to: prefix / get_option('bindir') / 'ckptfs',
    install_dir: prefix in ['/usr', '/usr/local'] ? '/sbin' : get_option('sbindir'),
  )
endforeach

subdir('reference')

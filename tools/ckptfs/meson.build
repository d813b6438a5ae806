cpp.has_header('toml++/toml.h', required: true)
version_flag = '-DCKPTFS_VERSION="@0@"'.format(meson.project_version())

commands_dep = declare_dependency(
  dependencies: service_dep,
  link_with: static_library(
    'ckptfs-commands',
    'ask.cc',
    'background.cc',
    'bucket_options.cc',
    'commands/check.cc',
    'commands/clone.cc',
    'commands/diff.cc',
    'commands/doctor.cc',
    'commands/du.cc',
    'commands/export.cc',
    'commands/gc.cc',
    'commands/heal.cc',
    'commands/import.cc',
    'commands/init.cc',
    'commands/install.cc',
    'commands/latest.cc',
    'commands/ls.cc',
    'commands/mount.cc',
    'commands/policy.cc',
    'commands/prune.cc',
    'commands/purge.cc',
    'commands/recover.cc',
    'commands/restart.cc',
    'commands/restore.cc',
    'commands/run.cc',
    'commands/snapshot.cc',
    'commands/status.cc',
    'commands/sync.cc',
    'commands/tensors.cc',
    'commands/thin.cc',
    'commands/trash.cc',
    'commands/umount.cc',
    'commands/undelete.cc',
    'commands/versions.cc',
    'commands/wait.cc',
    'config_file.cc',
    'daemon.cc',
    'follower_folder.cc',
    'host_defaults.cc',
    'listings.cc',
    'memory_plan.cc',
    'mount_helpers.cc',
    'mount_settings.cc',
    'mounting.cc',
    'output.cc',
    'program.cc',
    'run/job.cc',
    'run/mounted_site.cc',
    'run/plain_site.cc',
    'run/signals.cc',
    'spelling.cc',
    'user_command.cc',
    'writable_store.cc',
    cpp_args: version_flag,
    dependencies: [service_dep, mirror_dep, tensors_dep],
    override_options: off_the_data_path,
  ),
)

ckptfs = executable(
  'ckptfs',
  'main.cc',
  cpp_args: version_flag,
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

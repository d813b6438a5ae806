reference = executable(
  'ckptfs-reference',
  'completions.cc',
  'main.cc',
  'manual.cc',
  dependencies: commands_dep,
  override_options: off_the_data_path,
)

datadir = get_option('datadir')
# Only Debian's zsh has a folder for packages.
zsh_folder = get_option('prefix') == '/usr' ? 'vendor-completions' : 'site-functions'
filled_in = {
  'ckptfs.1.in': ['ckptfs.1', get_option('mandir') / 'man1'],
  'ckptfs.bash.in': ['ckptfs', datadir / 'bash-completion/completions'],
  'ckptfs.zsh.in': ['_ckptfs', datadir / 'zsh' / zsh_folder],
}
installable = [ckptfs]
foreach template, place : filled_in
  installable += custom_target(
    template,
    input: template,
    output: place[0],
    command: [reference, '@INPUT@'],
    capture: true,
    install: true,
    install_dir: place[1],
  )
endforeach
# What `meson install` needs, without the tests.
alias_target('installable', installable)

install_man('ckptfs.toml.5', 'mount.ckptfs.8')

install_data(
  'ckptfs@.service',
  'ckptfs-check@.service',
  'ckptfs-check@.timer',
  install_dir: 'lib/systemd/system',
)

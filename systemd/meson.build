install_data(
  'ckptfs@.service',
  'ckptfs-check@.service',
  'ckptfs-check@.timer',
  'ckptfs-mounted@.target',
  install_dir: 'lib/systemd/system',
)

"""Running ckptfs as a service: configuration, metrics, systemd and packages."""

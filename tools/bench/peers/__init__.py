"""The filesystems and compressors that ckptfs is compared with."""

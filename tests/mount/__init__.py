"""Tests of ckptfs on real mounts. CKPTFS names the binary; the default is the one in build/."""

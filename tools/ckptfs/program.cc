#include "command.h"

namespace ckptfs::cli {

Command program() {
  return {
      .name = "ckptfs",
      .summary = "A filesystem for the checkpoints of ML training",
      .subcommands = {init_command(),     mount_command(),    run_command(),    umount_command(),
                      restart_command(),  sync_command(),     status_command(), du_command(),
                      versions_command(), snapshot_command(), trash_command(),  undelete_command(),
                      diff_command(),     restore_command(),  clone_command(),  ls_command(),
                      latest_command(),   wait_command(),     heal_command(),   thin_command(),
                      tensors_command(),  policy_command(),   prune_command(),  purge_command(),
                      gc_command(),       check_command(),    import_command(), export_command(),
                      recover_command(),  doctor_command(),   install_command()}};
}

}  // namespace ckptfs::cli

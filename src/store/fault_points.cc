#include "ckptfs/store/fault_points.h"

#include <atomic>

#include "ckptfs/base/mutex.h"

namespace ckptfs::store {
namespace {

struct Hook {
  std::atomic<bool> is_set = false;
  Mutex mutex;
  std::function<void(FaultPoint)> call GUARDED_BY(mutex);
};

Hook& the_hook() {
  static Hook hook;
  return hook;
}

}  // namespace

void set_fault_hook(std::function<void(FaultPoint)> hook) {
  Hook& global = the_hook();
  Lock lock(global.mutex);
  global.is_set = hook != nullptr;
  global.call = std::move(hook);
}

void pass_fault_point(FaultPoint point) {
  Hook& global = the_hook();
  if (!global.is_set) return;
  std::function<void(FaultPoint)> call;
  {
    Lock lock(global.mutex);
    call = global.call;
  }
  if (call) call(point);
}

}  // namespace ckptfs::store

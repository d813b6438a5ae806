#include "../writable_store.h"
#include "ckptfs/admin/closed_store.h"
#include "ckptfs/base/log.h"
#include "ckptfs/mirror/mirror.h"
#include "ckptfs/service/metrics.h"
#include "site.h"

namespace ckptfs::cli {
namespace {

void tell_and_log(std::string_view message) {
  tell(message);
  log::info("{}", message);
}

class PlainSite final : public Site {
 public:
  Status open(const Arguments& arguments) {
    const std::string& directory = arguments["MOUNTPOINT"];
    volume_ = TRY(open_as_writer(arguments, "open for a job in " + directory));
    mirror_ = std::make_unique<mirror::Mirror>(*volume_, directory, tell_and_log);
    uint64_t files = 0;
    TRY(with_progress_bar("taking in", mirror_->progress(), [&]() -> Status {
      files = TRY(mirror_->take_in_leftovers());
      return {};
    }));
    if (files > 0) tell(fmt::format("took in {} that {} held", counted(files, "file"), directory));
    return {};
  }

  Status serve_metrics(const Arguments& arguments) {
    if (arguments.has("--metrics"))
      metrics_ = TRY(
          service::MetricsServer::start(*volume_, arguments["MOUNTPOINT"], arguments["--metrics"]));
    return {};
  }

  Result<Json> ask(Json request, std::string label) override {
    ProgressBar bar(std::move(label));
    return admin::ask_volume(*volume_, "", std::move(request),
                             std::bind_front(&ProgressBar::show, &bar));
  }

  Status make_ready() override {
    TRY(with_progress_bar("fetching", mirror_->progress(), [&] { return mirror_->fetch(); }));
    TRY(mirror_->start());
    has_started_ = true;
    return {};
  }

  Activity activity() override { return {mirror_->saves_seen(), mirror_->has_open_tensors()}; }

  Status finish(Ending ending) override {
    const Status taken = with_progress_bar("taking in", mirror_->progress(), [&] {
      return has_started_ ? mirror_->finish(ending) : Status();
    });
    mirror_.reset();
    metrics_.reset();
    Status closed = upload_and_close(std::move(volume_));
    return taken ? closed : taken;
  }

 private:
  std::unique_ptr<volume::Volume> volume_;
  std::unique_ptr<mirror::Mirror> mirror_;
  std::unique_ptr<service::MetricsServer> metrics_;
  bool has_started_ = false;
};

}  // namespace

Result<std::unique_ptr<Site>> plain_site(const Arguments& arguments) {
  auto site = std::make_unique<PlainSite>();
  TRY(site->open(arguments));
  TRY(site->serve_metrics(arguments));
  return site;
}

Status take_in_mountpoint(const Arguments& arguments, bool uploads) {
  PlainSite site;
  TRY(site.open(arguments));
  return uploads ? site.finish(Ending::success) : Status();
}

}  // namespace ckptfs::cli

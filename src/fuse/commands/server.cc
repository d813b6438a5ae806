#include "ckptfs/fuse/server.h"

#include <nlohmann/json.hpp>

#include "ckptfs/admin/commands.h"
#include "ckptfs/base/thread_pool.h"
#include "ckptfs/base/units.h"
#include "ckptfs/fs/owner.h"

namespace ckptfs::fuse {
namespace {

using admin::Json;

constexpr std::chrono::milliseconds kLongestWait{100};
constexpr int kMaxNesting = 4;

Result<Json> parse_request(const std::string& text) {
  bool too_deep = false;
  const auto watch_depth = [&](int depth, Json::parse_event_t, Json&) {
    too_deep = too_deep || depth > kMaxNesting;
    return !too_deep;
  };
  Json request = Json::parse(text, watch_depth, /*allow_exceptions=*/false);
  if (too_deep || !request.is_object()) return fail(Errc::invalid, "the request is malformed");
  return request;
}

std::string answer(const admin::Context& context, const std::string& text) {
  const auto run = [&]() -> Result<Json> {
    return admin::run_command(context, TRY(parse_request(text)));
  };
  Result<Json> result = catching(run);
  const Json reply = result ? Json{{"result", std::move(*result)}}
                            : Json{{"error", as_utf8(result.error().message)}};
  return reply.dump(-1, ' ', false, Json::error_handler_t::replace);
}

class Job final : public Conversation {
 public:
  using Work = std::function<std::string(Progress&, std::shared_ptr<void>& kept)>;

  Job(Work work, std::shared_ptr<void> kept, std::atomic<int>& running)
      : running_(running),
        kept_(std::move(kept)),
        thread_(start_thread("ckptfs-command", [this, work = std::move(work)] {
          std::shared_ptr<void> to_keep = this->kept();
          std::string reply = work(progress_, to_keep);
          Lock lock(mutex_);
          kept_.swap(to_keep);
          reply_ = std::move(reply);
          finished_.notify_all();
        })) {}

  ~Job() override {
    progress_.cancel();
    thread_.join();
    Lock lock(mutex_);
    if (counts_) --running_;
  }

  ControlPacket receive() override {
    Lock lock(mutex_);
    const Deadline deadline = after(kLongestWait);
    while (!reply_ && finished_.wait_until(mutex_, deadline)) {
    }
    ControlPacket packet{.done_bytes = progress_.done_bytes, .total_bytes = progress_.total_bytes};
    if (!reply_) return packet;
    packet.length =
        static_cast<uint32_t>(reply_->copy(packet.text.data(), packet.text.size(), sent_));
    sent_ += packet.length;
    packet.state = sent_ < reply_->size() ? packet.more_follows : packet.last;
    // A client may keep such a handle for days, which must take no slot and hold up no restart.
    if (packet.state == packet.last && kept_ && std::exchange(counts_, false)) --running_;
    return packet;
  }

  std::shared_ptr<void> kept() override {
    Lock lock(mutex_);
    return kept_;
  }

 private:
  std::atomic<int>& running_;
  Progress progress_;
  Mutex mutex_;
  Condition finished_;
  std::optional<std::string> reply_ GUARDED_BY(mutex_);
  size_t sent_ GUARDED_BY(mutex_) = 0;
  bool counts_ GUARDED_BY(mutex_) = true;  // In `running_`.
  std::shared_ptr<void> kept_ GUARDED_BY(mutex_);
  std::thread thread_;
};

}  // namespace

void Server::close(Deadline deadline) {
  closed_ = true;
  while (conversations_ > 0 && now() < deadline) std::this_thread::sleep_for(kLongestWait / 20);
}

Result<std::unique_ptr<Conversation>> Server::start(const fs::Caller& caller, InodeId directory,
                                                    std::string request,
                                                    std::shared_ptr<void> kept) {
  const bool owner = fs::owns_the_store(caller.uid);
  if (++conversations_ > kMaxConversations - (owner ? 0 : kKeptForTheOwner) || closed_) {
    --conversations_;
    return fail(Errc::busy, "too many commands are running");
  }
  const auto work = [this, caller, directory, request = std::move(request)](
                        Progress& progress, std::shared_ptr<void>& to_keep) {
    return answer({volume_, caller, directory, progress, true, read_only_, daemon_, &to_keep},
                  request);
  };
  return std::make_unique<Job>(work, std::move(kept), conversations_);
}

}  // namespace ckptfs::fuse

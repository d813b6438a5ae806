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
  using Work = std::function<std::string(Progress&)>;

  Job(Work work, std::atomic<int>& running)
      : running_(running), thread_(start_thread("ckptfs-command", [this, work = std::move(work)] {
          std::string reply = work(progress_);
          Lock lock(mutex_);
          reply_ = std::move(reply);
          finished_.notify_all();
        })) {}

  ~Job() override {
    progress_.cancel();
    thread_.join();
    --running_;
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
    return packet;
  }

 private:
  std::atomic<int>& running_;
  Progress progress_;
  Mutex mutex_;
  Condition finished_;
  std::optional<std::string> reply_ GUARDED_BY(mutex_);
  size_t sent_ GUARDED_BY(mutex_) = 0;
  std::thread thread_;
};

}  // namespace

void Server::close(Deadline deadline) {
  closed_ = true;
  while (conversations_ > 0 && now() < deadline) std::this_thread::sleep_for(kLongestWait / 20);
}

Result<std::unique_ptr<Conversation>> Server::start(const fs::Caller& caller, InodeId directory,
                                                    std::string request) {
  const bool owner = fs::owns_the_store(caller.uid);
  if (++conversations_ > kMaxConversations - (owner ? 0 : kKeptForTheOwner) || closed_) {
    --conversations_;
    return fail(Errc::busy, "too many commands are running");
  }
  const auto work = [this, caller, directory, request = std::move(request)](Progress& progress) {
    return answer({volume_, caller, directory, progress, true, read_only_, daemon_}, request);
  };
  return std::make_unique<Job>(work, conversations_);
}

}  // namespace ckptfs::fuse

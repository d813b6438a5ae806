#pragma once

#include <atomic>

#include "ckptfs/base/cancellation.h"
#include "ckptfs/base/mutex.h"
#include "ckptfs/kv/database.h"

namespace ckptfs::cluster {

// A mount's pool of database connections, with retries during an outage. Thread-safe.
class SessionPool {
 public:
  static constexpr size_t kMaxSessions = 6;

  struct Returner {
    SessionPool* pool = nullptr;
    bool broken = false;
    void operator()(kv::Session* session) const { pool->give_back(session, broken); }
  };
  using Loan = std::unique_ptr<kv::Session, Returner>;

  // `on_connect` gets each new session first.
  SessionPool(kv::Database& database, std::chrono::milliseconds patience,
              std::chrono::milliseconds longest_pause,
              std::function<Status(kv::Session&)> on_connect)
      : database_(database),
        patience_(patience),
        longest_pause_(longest_pause),
        on_connect_(std::move(on_connect)) {}

  Result<Loan> borrow();

  // Runs the call, retrying on a new session after Errc::unavailable until patience runs out.
  template <class Call>
  std::invoke_result_t<Call, kv::Session&> run(const Call& call) {
    using Outcome = std::invoke_result_t<Call, kv::Session&>;
    for (Waiting waiting{now()};;) {
      Result<Loan> session = borrow();
      Outcome outcome = session ? call(**session) : Outcome(Failure(session.error()));
      if (session) session->get_deleter().broken = !outcome;
      if (outcome) note_answer();
      if (!outcome.is(Errc::unavailable)) return outcome;
      if (session) session->reset();
      if (!pause(waiting, outcome.error())) return outcome;
    }
  }

  void stop_waiting();

 private:
  struct Waiting {
    Deadline since;
    std::chrono::milliseconds next_pause{0};
  };

  void give_back(kv::Session* session, bool broken);
  void note_answer();
  bool pause(Waiting& waiting, const Error& cause);

  kv::Database& database_;
  const std::chrono::milliseconds patience_;
  const std::chrono::milliseconds longest_pause_;
  const std::function<Status(kv::Session&)> on_connect_;
  mutable Mutex mutex_;
  Condition returned_;
  Cancellation closing_;
  std::vector<std::unique_ptr<kv::Session>> idle_ GUARDED_BY(mutex_);
  size_t lent_ GUARDED_BY(mutex_) = 0;

  std::optional<std::string> last_error_
      GUARDED_BY(mutex_);  // Set while the database is unreachable.
};

}  // namespace ckptfs::cluster

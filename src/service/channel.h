#pragma once

#include <optional>
#include <vector>

#include "ckptfs/base/descriptor.h"
#include "ckptfs/base/result.h"

// How a supervisor and its daemon talk. The two may be of different releases: see
// Handover::kVersion.
namespace ckptfs::service {

constexpr int kChannelDescriptor = 3;  // In the daemon.

struct Message {
  enum class Kind : uint8_t {
    // To the daemon.
    start = 1,  // A Start, with the handover, the request slots and any locks.
    serve,      // With the device, last, and what is to be held for as long.
    stop,       // Once the writers have ended. The daemon sends it too, if it gets a signal itself.
    stop_now,
    // To the supervisor.
    opened,  // With the store's locks.
    serving,
    systemd,  // A state to pass on.
    restart,  // It is about to exit, for the installed program to go on.
    unmount,  // It has closed the device, and drains.
    failed,   // Why it is about to exit. The number says whether that may pass.
    reopen,   // Why it is about to exit, for the same program to open the store anew.
  };

  Kind kind;
  uint64_t number = 0;
  std::string text;
  std::vector<Descriptor> descriptors;
};

struct Start {
  std::string settings;  // Only the program's command line knows their form.
  std::string program;   // The installed one.
  uint64_t restarts = 0;
  std::string last_end;  // How the last daemon ended.
  bool is_successor = false;
  bool fails_repeats = false;
  uint64_t watchdog_microseconds = 0;

  std::string encode() const;
  static Result<Start> decode(std::string_view text);
};

// One end. Thread-safe.
class Channel {
 public:
  static Result<std::pair<Channel, Channel>> make_pair();
  explicit Channel(Descriptor socket = Descriptor()) : socket_(std::move(socket)) {}

  int descriptor() const { return socket_.get(); }
  // Does nothing if the other end is gone.
  void send(Message::Kind kind, std::string_view text = "", uint64_t number = 0,
            const std::vector<int>& descriptors = {}) const;
  // Blocks. None once the other end is gone.
  std::optional<Message> receive() const;

 private:
  Descriptor socket_;
};

}  // namespace ckptfs::service

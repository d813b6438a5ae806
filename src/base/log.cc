#include "ckptfs/base/log.h"

#include <fcntl.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/rotating_file_sink.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/sinks/syslog_sink.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ckptfs/base/bytes.h"
#include "ckptfs/base/descriptor.h"
#include "ckptfs/base/units.h"

namespace ckptfs::log {
namespace {

std::unique_ptr<spdlog::logger> make_logger(spdlog::sink_ptr sink) {
  auto logger = std::make_unique<spdlog::logger>("ckptfs", std::move(sink));
  logger->set_pattern("%Y-%m-%d %H:%M:%S.%e %l: %v");
  logger->flush_on(spdlog::level::info);
  return logger;
}

std::unique_ptr<spdlog::logger>& current() {
  static auto logger = make_logger(std::make_shared<spdlog::sinks::stderr_sink_mt>());
  return logger;
}

}  // namespace

Status to_file(const std::string& path) {
  // A log names private files. Making it private before it is opened leaves nobody a chance.
  spdlog::file_event_handlers handlers;
  handlers.before_open = [](const std::string& name) {
    const Descriptor file(::open(name.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  };
  handlers.after_open = [](const std::string& /*name*/, std::FILE* file) {
    ::fchmod(::fileno(file), 0600);
  };
  try {
    current() = make_logger(
        std::make_shared<spdlog::sinks::rotating_file_sink_mt>(path, 4 * kMiB, 1, false, handlers));
  } catch (const spdlog::spdlog_ex& problem) {
    return fail(Errc::io, "cannot open the log: {}", problem.what());
  }
  return {};
}

Status to_journal() {
  // Without the socket, syslog() would drop every message.
  if (::access("/run/systemd/journal/socket", W_OK) != 0)
    return fail(Errc::not_found, "no journal is running here; give --log a file");
  current() = make_logger(std::make_shared<spdlog::sinks::syslog_sink_mt>(
      "ckptfs", LOG_PID, LOG_DAEMON, /*enable_formatting=*/false));
  return {};
}

void write(Level level, std::string_view message) {
  const std::string line = printable(message);
  switch (level) {
    case Level::info: return current()->info("{}", line);
    case Level::warning: return current()->warn("{}", line);
    case Level::error: return current()->error("{}", line);
  }
}

}  // namespace ckptfs::log

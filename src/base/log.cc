#include "ckptfs/base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/rotating_file_sink.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <algorithm>

#include "ckptfs/base/bytes.h"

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
  try {
    current() =
        make_logger(std::make_shared<spdlog::sinks::rotating_file_sink_mt>(path, 4 * kMiB, 1));
  } catch (const spdlog::spdlog_ex& problem) {
    return fail(Errc::io, "cannot open the log: {}", problem.what());
  }
  return {};
}

void write(Level level, std::string_view message) {
  std::string line;
  for (unsigned char c : message) {
    line += c < ' ' || c == 0x7f ? fmt::format("\\x{:02x}", c) : std::string(1, char(c));
  }
  switch (level) {
    case Level::info: return current()->info("{}", line);
    case Level::warning: return current()->warn("{}", line);
    case Level::error: return current()->error("{}", line);
  }
}

}  // namespace ckptfs::log

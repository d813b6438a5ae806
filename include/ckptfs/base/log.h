#pragma once

#include <string>

#include "ckptfs/base/result.h"

// Messages go to stderr unless redirected. Logging is thread-safe; redirecting is not.
namespace ckptfs::log {

enum class Level { info, warning, error };

// Call these before other threads start.
Status to_file(const std::string& path);  // Keeps at most two files of 4 MiB.
Status to_journal();

// Control characters are escaped, so a file's name cannot forge a line.
void write(Level level, std::string_view message);

template <class... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::info, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void warning(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::warning, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void error(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::error, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace ckptfs::log

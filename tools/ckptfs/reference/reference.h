#pragma once

#include "../command.h"

// The texts that are made from the commands' own descriptions while ckptfs is built.
namespace ckptfs::cli {

// A command, with the words that lead to it: "", "snapshot", "snapshot create".
struct Reachable {
  std::string words;
  Command command;
};

std::string manual_of(const std::vector<Reachable>& commands);  // The section COMMANDS.
std::string bash_cases_of(const std::vector<Reachable>& commands);
std::string zsh_cases_of(const std::vector<Reachable>& commands);

// With each of `special` behind a backslash.
inline std::string escaped(std::string_view text, std::string_view special) {
  std::string out;
  for (const char letter : text) {
    if (special.find(letter) != std::string_view::npos) out += '\\';
    out += letter;
  }
  return out;
}

}  // namespace ckptfs::cli

// ckptfs-reference TEMPLATE: prints it, with its placeholders filled in.

#include <fstream>

#include "reference.h"

namespace ckptfs::cli {
namespace {

void gather(const Command& command, const std::string& words, std::vector<Reachable>& all) {
  all.push_back({words, command});
  for (const Command& inner : command.subcommands)
    gather(inner, words.empty() ? inner.name : words + " " + inner.name, all);
}

bool fill_in(const char* path) {
  std::vector<Reachable> commands;
  gather(program(), "", commands);
  const std::map<std::string, std::string> parts = {{"@MANUAL@", manual_of(commands)},
                                                    {"@BASH_CASES@", bash_cases_of(commands)},
                                                    {"@ZSH_CASES@", zsh_cases_of(commands)}};
  std::ifstream source(path);
  for (std::string line; std::getline(source, line);)
    fmt::print("{}", parts.contains(line) ? parts.at(line) : line + "\n");
  return source.eof() && std::fflush(stdout) == 0;
}

}  // namespace
}  // namespace ckptfs::cli

int main(int argc, char** argv) {
  try {
    return argc == 2 && ckptfs::cli::fill_in(argv[1]) ? 0 : 1;
  } catch (const std::exception&) {
    return 1;
  }
}

#include <unistd.h>

#include <cmath>

#include "listings.h"

namespace ckptfs::cli {
namespace {

constexpr int kChartWidth = 20;
// Changes that are all alike should look alike.
constexpr double kLeastDecades = 2;

// Each change as a bar, on a logarithmic scale.
std::vector<std::string> chart_of(const Json& checkpoints) {
  const auto size_of = [](const Json& one) {
    return one["change"] > 0 ? std::log10(one["change"].get<double>()) : NAN;
  };
  double least = NAN, most = NAN;
  for (const Json& one : checkpoints) {
    least = std::fmin(least, size_of(one));
    most = std::fmax(most, size_of(one));
  }
  std::vector<std::string> bars;
  for (const Json& one : checkpoints) {
    const double share = (size_of(one) - least) / std::fmax(most - least, kLeastDecades);
    const size_t length = std::isfinite(share) ? 1 + std::lround(share * (kChartWidth - 1)) : 0;
    bars.push_back(one["diverged"] == true ? std::string(kChartWidth, '!')
                                           : std::string(length, '#'));
  }
  return bars;
}

void print(const Json& result) {
  const Json& all = result["checkpoints"];
  if (all.empty()) return tell("there is no checkpoint in or below that directory");
  std::vector<Row> rows(all.size() + 1);
  std::string alignment;
  const auto add_column = [&](const char* title, char side, const auto& cell_of) {
    alignment += side;
    rows[0].emplace_back(title);
    for (size_t i = 0; i < all.size(); ++i) rows[i + 1].push_back(cell_of(all[i]));
  };
  const auto field = [](const char* name) {
    return [=](const Json& one) { return number_text(one[name]); };
  };
  add_column("CHECKPOINT", 'l', [](const Json& one) { return one["path"].get<std::string>(); });
  add_column("STEP", 'r',
             [](const Json& one) { return one["step"].is_null() ? "" : one["step"].dump(); });
  add_column("AGE", 'r', age_text);
  add_column("FILES", 'r', field("files"));
  add_column("SIZE", 'r', [](const Json& one) { return size_text(one["bytes"]); });
  if (all[0].contains("norm")) {
    add_column("NOT FINITE", 'r', field("not_finite"));
    add_column("NORM", 'r', field("norm"));
    add_column("CHANGE", 'r', field("change"));
    const std::vector<std::string> bars = chart_of(all);
    if (::isatty(STDOUT_FILENO) != 0)
      add_column("", 'l', [&](const Json& one) { return bars[&one - &all[0]]; });
  }
  if (all[0].value("uploaded", Json()).is_boolean())
    add_column("UPLOADED", 'l',
               [](const Json& one) { return one["uploaded"] == true ? "yes" : "no"; });
  add_column("STATE", 'l', state_text);
  print_table(rows, alignment);
  for (const Json& one : all) tell_if_unread(one);
  const uint64_t more = result["checkpoint_count"].get<uint64_t>() - all.size();
  if (more > 0) tell(fmt::format("there are {} more; name a deeper directory", more));
}

Status run(const Arguments& arguments) {
  const Json request = {{"command", "ls"}, {"stats", arguments.has("--stats")}};
  print_result(arguments, TRY(ask_about_directory(arguments, request, "listing")), print);
  return {};
}

}  // namespace

Command ls_command() {
  return {.name = "ls",
          .summary = "List the checkpoints in and below a directory, with their states",
          .parameters = in_mount_or_store(
              directory_parameter(),
              {flag("--stats", "Read each one, for its NaNs, its weights' norm and their change"),
               json_flag()}),
          .run = run,
          .complete = check_path_in_store};
}

}  // namespace ckptfs::cli

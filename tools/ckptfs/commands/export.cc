#include <fmt/ranges.h>
#include <unistd.h>

#include <csignal>

#include "ask.h"
#include "bucket_options.h"
#include "ckptfs/fuse/mounts.h"
#include "listings.h"

namespace ckptfs::cli {
namespace {

struct ProblemKind {
  const char* field;
  const char* label;
  const char* outcome;
};

constexpr std::array kProblemKinds = {
    ProblemKind{"damaged", "damaged",
                "could not be exported whole; what is readable of a file is in NAME.damaged"},
    ProblemKind{"interrupted", "interrupted",
                "had not been written to the end; what there is of a file is in NAME.interrupted"},
    ProblemKind{
        "conflicts", "differs",
        "in the target differed, and stayed; remove what is to be replaced, and export again"},
    ProblemKind{"withheld", "withheld", "got no new files, so that no checkpoint mixes two saves"},
    ProblemKind{"incomplete", "incomplete",
                "had not been saved to the end, and cannot be resumed from"}};

bool is_tar(const Arguments& arguments) { return arguments["TARGET"] == "-"; }

std::vector<Row> problems_of(const Json& result) {
  std::vector<Row> rows;
  for (const ProblemKind& kind : kProblemKinds) {
    for (const Json& file : result[kind.field])
      rows.push_back({kind.label, file["path"], file["cause"]});
  }
  return rows;
}

void print(const Json& result) {
  print_table(problems_of(result), "lll");
  print_copied(result, "exported", "target");
}

Status run(const Arguments& arguments) {
  if (!is_url(arguments["STORE"])) TRY(check_not_in_a_mount(arguments["STORE"]));
  const Json request = {{"command", "export"},
                        {"path", bytes_field(arguments["PATH"])},
                        {"target", bytes_field(fuse::resolve_path(arguments["TARGET"]))},
                        {"into", arguments["TARGET"].ends_with('/')},
                        {"tar", is_tar(arguments)}};
  // So that the store is closed in order if the tar's reader goes away.
  if (is_tar(arguments)) (void)std::signal(SIGPIPE, SIG_IGN);
  const Json result = TRY(ask_store(arguments["STORE"], arguments, request, "exporting"));
  if (is_tar(arguments)) {
    for (const Row& row : problems_of(result)) tell(fmt::format("{}", fmt::join(row, ": ")));
  } else {
    print_result(arguments, result, print);
  }
  std::vector<std::string> outcomes;
  for (const ProblemKind& kind : kProblemKinds) {
    if (const size_t count = result[kind.field].size(); count > 0)
      outcomes.push_back(fmt::format("{} {}", counted(count, "item"), kind.outcome));
  }
  return outcomes.empty() ? Status() : fail(Errc::corrupt, "{}", fmt::join(outcomes, ". "));
}

Result<Arguments> check_stdout(const Arguments& arguments) {
  if (is_tar(arguments) && arguments.has("--json"))
    return fail(Errc::invalid, "--json and a tar cannot both go to stdout");
  if (is_tar(arguments) && ::isatty(STDOUT_FILENO) != 0)
    return fail(Errc::invalid, "a tar is not for a terminal; send it to a file or a pipe");
  return arguments;
}

}  // namespace

Command export_command() {
  return {.name = "export",
          .summary = "Copy files out of a store, with no mount and no FUSE",
          .parameters = {positional("STORE", "A store that is not mounted, or s3://bucket/prefix"),
                         positional("PATH", "What to copy: / for all, run, run/.ckptfs/versions/3"),
                         positional("TARGET",
                                    "The copy, which gets what it lacks; or - for a tar on stdout"),
                         key_file_option(), instance_credentials_flag(), json_flag()},
          .run = run,
          .complete = check_stdout};
}

}  // namespace ckptfs::cli

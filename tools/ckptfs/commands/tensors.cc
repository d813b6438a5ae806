#include <fmt/ranges.h>

#include <cmath>
#include <set>

#include "ask.h"
#include "ckptfs/tensors/figures.h"

namespace ckptfs::cli {
namespace {

using tensors::Catalog;
using tensors::Figures;
using tensors::Tensor;

Result<Catalog> open_checkpoint(const std::string& path, const Progress& progress) {
  if (names_a_store(path))
    return fail(Errc::invalid, "{} is a store; mount it, and name a checkpoint in the mount", path);
  Catalog catalog = TRY(catalog_of(TRY(tensors::sources_at(path)), progress));
  if (!catalog.tensors.empty()) return catalog;
  if (catalog.unread.empty()) return fail(Errc::invalid, "{} holds no tensors", path);
  return fail(Errc::invalid, "cannot read the tensors in {}: {}", catalog.unread[0].path,
              catalog.unread[0].cause);
}

Json json_of(const Catalog& catalog, const Tensor& tensor, const std::optional<Figures>& figures) {
  return {{"name", as_utf8(tensor.name)},
          {"file", as_utf8(catalog.sources[tensor.pieces[0].source].path)},
          {"dtype", as_utf8(tensor.dtype)},
          {"shape", tensor.shape},
          {"bytes", tensor.bytes},
          {"nan", figures ? Json(figures->nan) : Json()},
          {"inf", figures ? Json(figures->inf) : Json()},
          {"norm", figures ? Json(std::sqrt(figures->squares)) : Json()}};
}

void add_comparison(Json& row, const tensors::Pair& pair, const Figures& figures) {
  const bool are_both_empty =
      pair.other != nullptr && pair.own->bytes == 0 && pair.own->shape == pair.other->shape;
  const bool is_compared = figures.compared > 0 || are_both_empty;
  const double count = static_cast<double>(std::max<uint64_t>(figures.compared, 1));
  row["changed_share"] = is_compared ? Json(static_cast<double>(figures.changed) / count) : Json();
  row["max_difference"] = is_compared ? Json(figures.max_difference) : Json();
}

Result<Json> look_into(const Arguments& arguments, Progress& progress) {
  const bool compares = arguments.has("OTHER");
  const Catalog own = TRY(open_checkpoint(arguments["PATH"], progress));
  const Catalog other = compares ? TRY(open_checkpoint(arguments["OTHER"], progress)) : Catalog();
  const std::vector<const Tensor*> matched = counterparts(own, other);
  std::vector<tensors::Pair> pairs;
  for (size_t i = 0; i < matched.size(); ++i) {
    pairs.push_back({&own.tensors[i], matched[i]});
    progress.total_bytes += own.tensors[i].bytes;
  }
  const auto figures = TRY(measure(own, other, pairs, progress));
  Json result = {{"tensors", Json::array()}, {"unread", Json::array()}};
  for (size_t i = 0; i < pairs.size(); ++i) {
    result["tensors"].push_back(json_of(own, own.tensors[i], figures[i]));
    if (compares)
      add_comparison(result["tensors"].back(), pairs[i], figures[i].value_or(Figures()));
  }
  for (const Catalog* one : {&own, &other}) {
    for (const auto& [path, cause] : one->unread)
      result["unread"].push_back(
          {{"path", as_utf8(path)}, {"cause", as_utf8(cause)}, {"in_other", one == &other}});
  }
  if (!compares) return result;
  const std::set<const Tensor*> taken(matched.begin(), matched.end());
  result["only_in_other"] = Json::array();
  for (const Tensor& one : other.tensors) {
    if (!taken.contains(&one)) result["only_in_other"].push_back(as_utf8(one.name));
  }
  return result;
}

void print(const Json& result) {
  const bool compares = result.contains("only_in_other");
  const Json& all = result["tensors"];
  const bool has_files = all.front()["file"] != all.back()["file"];
  std::vector<Row> rows = {{"TENSOR", "DTYPE", "SHAPE", "SIZE", "NAN", "INF", "NORM"}};
  if (compares) rows[0].insert(rows[0].end(), {"CHANGED", "MAX DIFF"});
  if (has_files) rows[0].emplace_back("FILE");
  for (const Json& one : all) {
    Row row = {one["name"],
               one["dtype"],
               fmt::format("{}", one["shape"].get<tensors::Shape>()),
               size_text(one["bytes"]),
               number_text(one["nan"]),
               number_text(one["inf"]),
               number_text(one["norm"])};
    if (compares) {
      const Json& share = one["changed_share"];
      row.push_back(share.is_null() ? "-" : number_text(100 * share.get<double>()) + "%");
      row.push_back(number_text(one["max_difference"]));
    }
    if (has_files) row.push_back(one["file"]);
    rows.push_back(std::move(row));
  }
  print_table(rows, compares ? "lllrrrrrrl" : "lllrrrrl");
  if (compares && !result["only_in_other"].empty()) {
    tell(fmt::format("the other also has {}, such as {}",
                     counted(result["only_in_other"].size(), "tensor"),
                     result["only_in_other"][0].get<std::string>()));
  }
}

Status run(const Arguments& arguments) {
  Progress progress;
  Json result;
  TRY(with_progress_bar("reading", progress, [&]() -> Status {
    result = TRY(look_into(arguments, progress));
    return {};
  }));
  print_result(arguments, result, print);
  for (const Json& one : result["unread"]) {
    tell(fmt::format("left out {}{}: {}", one["in_other"] == true ? "the other's " : "",
                     one["path"].get<std::string>(), one["cause"].get<std::string>()));
  }
  return result["unread"].empty() ? Status()
                                  : fail(Errc::unsupported, "not all tensors could be read");
}

}  // namespace

Command tensors_command() {
  return {"tensors",
          "List a checkpoint's tensors with their NaNs and norms, or compare two",
          {positional("PATH", "A checkpoint's directory or file, in a mount or anywhere else"),
           optional_positional("OTHER", "Another, to compare each tensor with"), json_flag()},
          run};
}

}  // namespace ckptfs::cli

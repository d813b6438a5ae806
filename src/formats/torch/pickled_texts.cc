#include "ckptfs/formats/pickled_texts.h"

#include <utility>

#include "formats/archives/zip_records.h"
#include "formats/pickle/walker.h"

namespace ckptfs::formats {

std::vector<std::string> texts_under(std::string_view key, Bytes start) {
  Input input;
  input.supply(start);
  zip::Entry entry;
  if (start.size() < kSignatureSize || !zip::starts_entry(start) ||
      zip::read_local_header(input, entry) != Step::advanced)
    return {};
  pickle::Walker walker;
  walker.walk(input);
  const pickle::Graph& graph = walker.graph();
  std::vector<std::string> texts;
  for (int64_t object = 0; std::cmp_less(object, graph.object_count()); ++object) {
    bool is_wanted = false;
    for (const auto* link = graph.first({pickle::Kind::collection, object}); link != nullptr;
         link = graph.next(*link)) {
      if (is_wanted && texts.size() < kMaxTensors) texts.emplace_back(graph.text(link->target));
      is_wanted = link->role == pickle::Role::key && graph.text(link->target) == key;
    }
  }
  return texts;
}

}  // namespace ckptfs::formats

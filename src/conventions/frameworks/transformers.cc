// Hugging Face's Trainer, and the sharded models of save_pretrained().

#include "../framework.h"

namespace ckptfs::conventions {
namespace {
namespace transformers {

constexpr const char* kState = "trainer_state.json";
constexpr const char* kMarker = "checkpoint-is-incomplete.txt";  // Of a save on SIGTERM.

// Tools change one file of such a checkpoint in place, so an older closing file proves nothing.
void check_indexes(const Listing& listing, Signs& signs) {
  for (const auto& [path, file] : listing.files) {
    const std::string_view name = name_in(path);
    if (!part_of(name).value_or(Part()).count) continue;
    const std::string index = directory_of(path)
                                  .append(name.substr(0, name.find('-')))
                                  .append(name.substr(std::min(name.rfind('.'), name.size())))
                                  .append(".index.json");
    if (!listing.has(index)) continue;
    if (std::string fault = closing_file_problem(listing, index, path); !fault.empty())
      signs.suspect = std::move(fault);
  }
}

bool classify(const Listing& listing, Signs& signs) {
  check_indexes(listing, signs);
  if (listing.has(kMarker)) {
    signs.unfinished = std::string(kMarker) + " marks it";
    return true;
  }
  if (listing.has(kState)) {
    for (const auto& [path, file] : listing.files) {
      // Other ranks write their random state whenever they get to it.
      if (conventions::kind_of(name_in(path)) != Kind::tensors || path.starts_with("rng_state"))
        continue;
      if (std::string fault = closing_file_problem(listing, kState, path); !fault.empty()) {
        signs.suspect = std::move(fault);
        return true;
      }
    }
    signs.ended = signs.whole = true;
    return true;
  }
  if (!listing.is_directory || !is_numbered_as(listing.name, "checkpoint-")) return false;
  // save_model() writes the arguments too, but never an optimizer's state.
  if (listing.has("training_args.bin"))
    (listing.has("optimizer.pt") ? signs.unfinished : signs.suspect) =
        std::string(kState) + " is missing";
  return true;
}

std::optional<Kind> kind_of(std::string_view name) {
  if (name == kMarker) return Kind::marker;
  const bool closing = name == kState || name.ends_with(".index.json");
  return closing ? std::optional(Kind::closing) : std::nullopt;
}

std::optional<std::string> final_name(std::string_view name) {
  if (!name.starts_with("tmp-checkpoint-")) return std::nullopt;
  return std::string(name.substr(name.find('-') + 1));
}

}  // namespace transformers
}  // namespace

const Framework kTransformers{.name = "transformers",
                              .classify = transformers::classify,
                              .kind_of = transformers::kind_of,
                              .final_name = transformers::final_name};

}  // namespace ckptfs::conventions

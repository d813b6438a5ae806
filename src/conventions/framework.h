#pragma once

#include <array>

#include "ckptfs/conventions/convention.h"
#include "words.h"

// Every framework, each defined in its own file in frameworks/. One that builds on another comes
// before it.
#define CKPTFS_EACH_FRAMEWORK(FRAMEWORK) \
  FRAMEWORK(kNemo)                       \
  FRAMEWORK(kMegatron)                   \
  FRAMEWORK(kVerl)                       \
  FRAMEWORK(kTorchtune)                  \
  FRAMEWORK(kComposer)                   \
  FRAMEWORK(kDiffusers)                  \
  FRAMEWORK(kAccelerate)                 \
  FRAMEWORK(kTransformers)               \
  FRAMEWORK(kDeepSpeed)                  \
  FRAMEWORK(kTorchDcp)                   \
  FRAMEWORK(kTensorFlow)                 \
  FRAMEWORK(kOrbax)                      \
  FRAMEWORK(kPaddle)                     \
  FRAMEWORK(kDetectron2)                 \
  FRAMEWORK(kMmengine)                   \
  FRAMEWORK(kDlio)

namespace ckptfs::conventions {

using Groups = std::map<std::string, std::string>;

// One framework's naming rules. Set only the functions for which the general rules fall short; each
// backs the public function of the same name.
struct Framework {
  std::string_view name;
  // Adds to the signs, and returns true, only if the listing has the framework's signature.
  bool (*classify)(const Listing& listing, Signs& signs) = nullptr;
  std::optional<Kind> (*kind_of)(std::string_view name) = nullptr;
  std::optional<std::string> (*final_name)(std::string_view name) = nullptr;
  std::optional<Part> (*part_of)(std::string_view name) = nullptr;
  std::optional<uint64_t> (*share_count)(std::string_view name) = nullptr;
  bool (*may_be_empty)(std::string_view name) = nullptr;
  bool (*claims_its_directory)(std::string_view name) = nullptr;
  // `groups` starts with each file mapped to itself. Remaps the files that the framework knows.
  void (*group_files)(Groups& groups) = nullptr;
  std::optional<std::string> (*load_name)(std::string_view file) = nullptr;
  std::optional<std::string> (*index_of)(std::string_view file) = nullptr;
  std::optional<std::string> (*marker_of)(std::string_view checkpoint) = nullptr;
  bool (*is_shared_by_saves)(std::string_view directory) = nullptr;
  std::optional<Pointer> (*pointer_of)(std::string_view name) = nullptr;
};

#define CKPTFS_DECLARE_FRAMEWORK(framework) extern const Framework framework;
CKPTFS_EACH_FRAMEWORK(CKPTFS_DECLARE_FRAMEWORK)

#define CKPTFS_POINT_TO_FRAMEWORK(framework) &(framework),
inline constexpr std::array kFrameworks{CKPTFS_EACH_FRAMEWORK(CKPTFS_POINT_TO_FRAMEWORK)};

// The first answer that any framework gives about a name.
template <class Answer>
Answer ask_frameworks(Answer (*Framework::*question)(std::string_view), std::string_view name) {
  for (const Framework* framework : kFrameworks) {
    if (framework->*question == nullptr) continue;
    if (Answer answer = (framework->*question)(name)) return answer;
  }
  return {};
}

// "a/b/" and "c" of "a/b/c".
inline std::string directory_of(const std::string& path) {
  return path.substr(0, path.rfind('/') + 1);
}
inline std::string_view name_in(std::string_view path) { return path.substr(path.rfind('/') + 1); }

template <class Test>
bool any_name(const Listing& listing, const Test& test) {
  return std::ranges::any_of(listing.files, [&](auto& file) { return test(name_in(file.first)); });
}

// Why `closing`, which a framework writes after `shard`, does not show that shard finished: it is
// missing, empty or stale. Empty if it does.
std::string closing_file_problem(const Listing& listing, const std::string& closing,
                                 const std::string& shard);

}  // namespace ckptfs::conventions

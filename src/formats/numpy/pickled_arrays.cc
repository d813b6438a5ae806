#include "pickled_arrays.h"

#include "formats/formats.h"
#include "formats/pickle/path.h"
#include "types.h"

namespace ckptfs::formats {
namespace {

using pickle::Graph;
using pickle::Value;

// An array's state is (version, shape, dtype, is_fortran, bytes).
enum StateField { kDtype = 2, kBytes = 4 };
enum InstanceLink { kCallee = 0, kArguments = 1, kState = 2 };

bool is_numpys(std::string_view global, std::string_view name) {
  return global.starts_with("numpy.") && global.ends_with(name);
}

// A dtype is made from (code, ...) and given the state (version, byte order, ...).
Element element_of(const Graph& graph, Value dtype) {
  const std::string_view code = graph.text(graph.at(graph.at(dtype, kArguments), 0));
  const std::string_view order = graph.text(graph.at(graph.at(dtype, kState), 1));
  // numpy has no bfloat16, so Paddle saves it as this. Real ones are rare in a checkpoint.
  if (code == "u2" && order == "<") return {2, true};
  const auto type = order.empty() ? std::nullopt : numpy_type(order[0], code);
  return type ? type->element : Element{};
}

// The tensor for the byte string that comes next, if that is an array's data.
std::optional<Tensor> array_ahead(const pickle::Walker& walker) {
  if (walker.marks().empty() || walker.marks().back() == 0) return std::nullopt;
  const Graph& graph = walker.graph();
  const size_t owner_index = walker.marks().back() - 1;
  const Value owner = walker.stack()[owner_index];
  const auto fields = walker.stack().subspan(owner_index + 1);
  // Protocol 5 puts the dtype after the bytes, which have been chunked by then.
  if (fields.empty() && is_numpys(graph.text(owner), "._frombuffer")) {
    return Tensor{.name = path_on_stack(walker, owner_index)};
  }
  if (fields.size() == kBytes && is_numpys(graph.text(graph.at(owner, kCallee)), "._reconstruct")) {
    return Tensor{.name = path_on_stack(walker, owner_index),
                  .element = element_of(graph, fields[kDtype])};
  }
  return std::nullopt;
}

class PickleParser final : public Parser {
 public:
  Step step(Input& input, Findings& findings) override {
    return read_pickled_arrays(walker_, input, findings);
  }

 private:
  pickle::Walker walker_;
};

// Protocol 2 spells bytes as UTF-8. From protocol 4 on, a frame of about 64 KiB at most comes
// first.
bool has_signature(Bytes head) {
  if (head[0] != 0x80) return false;
  if (head[1] == 3) return std::string_view("}](cX").find(text_of(head)[2]) != std::string::npos;
  return (head[1] == 4 || head[1] == 5) && head[2] == 0x95 && little_endian(head, 3, 8) < kMiB;
}

}  // namespace

Step read_pickled_arrays(pickle::Walker& walker, Input& input, Findings& findings,
                         const std::string& prefix) {
  findings.views.reset();  // A list that lacked these arrays would mislead.
  return walker.walk(input, [&](uint64_t offset, uint64_t size) {
    std::optional<Tensor> array = array_ahead(walker);
    if (!array) return true;
    const char* dot = prefix.empty() || array->name.empty() ? "" : ".";
    return findings.add({prefix + dot + array->name, offset, size, array->element});
  });
}

const Format kPickledArrays{kUnjudged, {0, '\x80'}, has_signature, make_parser<PickleParser>};

}  // namespace ckptfs::formats

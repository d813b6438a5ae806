#pragma once

#include "formats/pickle/walker.h"

namespace ckptfs::formats {

// Reads one array in numpy's format. Step::finished leaves the input just after it.
class NpyParser final : public Parser {
 public:
  explicit NpyParser(std::string name = {}) : name_(std::move(name)) {}

  Step step(Input& input, Findings& findings) override;

 private:
  std::string name_;
  std::unique_ptr<pickle::Walker> objects_;  // An array of Python objects is a pickle.
};

}  // namespace ckptfs::formats

#include "ckptfs/history/ancestry.h"

#include "history/fixture.h"

namespace ckptfs::test {
namespace {

// Ends a walk that would go on for ever.
class LimitedReader final : public kv::Reader {
 public:
  explicit LimitedReader(kv::Reader& reader) : reader_(reader) {}

  Result<std::optional<std::string>> get(std::string_view key) override {
    if (++reads_ > 1000) return fail(Errc::cancelled, "too many reads");
    return reader_.get(key);
  }
  Result<std::vector<kv::Row>> scan(const kv::Range& range, size_t limit) override {
    return reader_.scan(range, limit);
  }

 private:
  kv::Reader& reader_;
  int reads_ = 0;
};

using AncestryTest = HistoryTest;

// A shared transaction sees one if it reads `a` after a rename and `b` before it.
TEST_F(AncestryTest, ACycleThatEveryReadShowsIsAnError) {
  mkdir("a");
  mkdir("a/b");
  const InodeId a = id_of("a");
  const InodeId b = id_of("a/b");
  const Status walked = kv::simulate(volume_->records(), [&](kv::Transaction& view) -> Status {
    fs::Inode moved = TRY(fs::load_inode(view, a));
    moved.place.directory = b;
    fs::save_inode(view, moved);
    LimitedReader reader(view);
    TRY(history::Ancestry(reader).chain(b));
    return {};
  });
  EXPECT_TRUE(fails_with(walked, Errc::corrupt));
}

}  // namespace
}  // namespace ckptfs::test

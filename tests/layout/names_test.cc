#include "ckptfs/layout/names.h"

#include <gtest/gtest.h>

#include "ckptfs/layout/endings.h"

namespace ckptfs::layout {
namespace {

TEST(Names, TemporaryOnesHaveAFinalName) {
  EXPECT_EQ(final_name("ckpt-5_temp"), "ckpt-5");
  EXPECT_EQ(final_name("5.orbax-checkpoint-tmp-17"), "5");
  EXPECT_EQ(final_name("prefix.3.tmp"), "prefix.3");
  EXPECT_EQ(final_name(".tmpAb3xYz"), "");
  for (const char* name :
       {"model.pt", "page.tmpl", "sample_temp_0.7.pt", "model.tmp.pt", "template"}) {
    EXPECT_EQ(final_name(name), std::nullopt) << name;
  }
}

TEST(Names, ThePartsOfASaveShareOne) {
  EXPECT_EQ(name_without_part("model-00001-of-00003.safetensors"), "model-*-of-00003.safetensors");
  EXPECT_EQ(name_without_part("step100_rank3.pt"), "step100_rank*.pt");
  EXPECT_EQ(name_without_part("mp_rank_00_001"), "mp_rank_*_*");
  EXPECT_EQ(name_without_part("__1_0.distcp"), "__*_*.distcp");
  for (const char* name : {"checkpoint-100", "lora_r8.pt", "epoch=3-step=10.ckpt"}) {
    EXPECT_FALSE(is_part_name(name)) << name;
  }
  EXPECT_EQ(part_count("ckpt-5.data-00000-of-00002"), 2U);
  EXPECT_EQ(tensorflow_prefix("ckpt-5.data-00000-of-00002"), "ckpt-5");
}

TEST(Names, ASeriesIsOrderedByStepNotByMetric) {
  const Numbering early = numbering_of("val_loss=0.91-epoch=9-step=900.ckpt");
  const Numbering late = numbering_of("val_loss=-1.2-epoch=10-step=1000.ckpt");
  EXPECT_EQ(early.series, late.series);
  EXPECT_EQ(late.order, (std::vector<uint64_t>{1000, 10}));
  EXPECT_LT(early.order, late.order);
  EXPECT_TRUE(numbering_of("model.weights.h5").order.empty());
  EXPECT_TRUE(is_step_name("global_step10"));
  EXPECT_TRUE(is_run_name("run-2"));
}

TEST(Endings, JsonIsWholeWhenItsBracketsClose) {
  const std::string_view document = R"({"loss": NaN, "note": "a \" } \\", "list": [1, {}]})";
  for (size_t length = 0; length <= document.size(); ++length) {
    JsonBalance balance;
    balance.feed(bytes_of(document.substr(0, length)));
    EXPECT_EQ(balance.is_whole(), length == document.size()) << length;
  }
}

}  // namespace
}  // namespace ckptfs::layout

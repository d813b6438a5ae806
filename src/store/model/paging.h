#pragma once

#include "contents.h"

// Pages keep a content's own record short, so that a small change to a huge file rewrites little.
namespace ckptfs::store {

constexpr size_t kMaxPageExtents = 256;

// Replaces long runs of chunk slices by new pages.
Status gather_pages(ExtentMap& extents, Contents& contents);

// Replaces the page that `offset` is strictly inside, if there is one, by its slices.
Status open_page_at(ExtentMap& extents, uint64_t offset);

}  // namespace ckptfs::store

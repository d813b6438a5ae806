#pragma once

#include <memory>

#include "ckptfs/base/ids.h"
#include "ckptfs/kv/engine.h"

namespace ckptfs::store {

class ExtentMap;  // Only the store looks inside.

// One immutable state of a file. It is not collected while this object lives. As a token, it is
// ready once all its bytes are durable. Thread-safe.
class Content : public kv::Token {
 public:
  virtual ContentId id() const = 0;
  virtual uint64_t size() const = 0;
  virtual uint64_t data_bytes() const = 0;  // The size, less holes.
  // Loads the extents, or shares the copy that another caller still holds.
  virtual Result<std::shared_ptr<const ExtentMap>> extents() = 0;
};

// Null stands for the empty file, as does ContentId{}.
using ContentPtr = std::shared_ptr<Content>;

inline ContentId id_of(const ContentPtr& content) { return content ? content->id() : ContentId(); }
inline uint64_t size_of(const ContentPtr& content) { return content ? content->size() : 0; }

// Counts a reference from outside the store, and makes the transaction wait for the content.
Status retain(kv::Transaction& transaction, const ContentPtr& content);

// Like retain(), for a content that already has a reference visible to the transaction.
Status retain_again(kv::Transaction& transaction, ContentId id);

// Undoes one retain(). A content with no references left is collected.
Status release(kv::Transaction& transaction, ContentId id);

}  // namespace ckptfs::store

#pragma once

#include "ckptfs/fs/records.h"

// Extended attributes, a key each.
namespace ckptfs::fs {

Result<std::string> load_xattr(kv::Reader& reader, InodeId id, std::string_view name);
Result<std::vector<std::string>> xattr_names(kv::Reader& reader, InodeId id);

// With no value it removes the attribute.
Status store_xattr(kv::Transaction& transaction, InodeId id, std::string_view name,
                   std::optional<std::string_view> value, XattrMode mode);
Status remove_all_xattrs(kv::Transaction& transaction, const Inode& inode);

}  // namespace ckptfs::fs

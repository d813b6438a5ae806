#include "xattrs.h"

#include "ckptfs/fs/changes.h"
#include "ckptfs/kv/tables.h"

namespace ckptfs::fs {
namespace {

std::string xattr_key(InodeId id, std::string_view name) {
  return key_in(kv::Table::attribute).fixed64(id.value).raw(name).take();
}

// ACLs live under "system.". To store one without enforcing it would mislead: `cp -p` then skips
// its chmod.
Status check_namespace(std::string_view name) {
  for (std::string_view prefix : {"user.", "trusted.", "security."}) {
    if (name.starts_with(prefix)) return {};
  }
  return fail(Errc::unsupported, "only user, trusted and security attributes are supported");
}

Failure no_such_attribute() { return fail(Errc::no_attribute, "no such attribute"); }

}  // namespace

Result<std::string> load_xattr(kv::Reader& reader, InodeId id, std::string_view name) {
  TRY(check_namespace(name));
  std::optional<std::string> value = TRY(reader.get(xattr_key(id, name)));
  if (!value) return no_such_attribute();
  return std::move(*value);
}

Result<std::vector<std::string>> xattr_names(kv::Reader& reader, InodeId id) {
  std::vector<std::string> names;
  const std::string prefix = xattr_key(id, "");
  TRY(for_each(reader, kv::Range::with_prefix(prefix), [&](const kv::Row& entry) -> Status {
    names.push_back(entry.key.substr(prefix.size()));
    return {};
  }));
  return names;
}

Result<Xattrs> load_xattrs(kv::Reader& reader, const Inode& inode) {
  Xattrs xattrs;
  if (inode.xattr_bytes == 0) return xattrs;
  for (const std::string& name : TRY(xattr_names(reader, inode.id))) {
    if (auto value = TRY(reader.get(xattr_key(inode.id, name)))) xattrs[name] = std::move(*value);
  }
  return xattrs;
}

Status store_xattr(kv::Transaction& transaction, InodeId id, std::string_view name,
                   std::optional<std::string_view> value, XattrMode mode) {
  TRY(check_namespace(name));
  Inode inode = TRY(load_inode(transaction, id));
  const std::string key = xattr_key(id, name);
  const std::optional<std::string> old = TRY(transaction.get(key));
  if (old && mode == XattrMode::create) return fail(Errc::exists, "the attribute exists");
  if (!old && mode == XattrMode::replace) return no_such_attribute();

  if (old) inode.xattr_bytes -= name.size() + old->size();
  if (value) inode.xattr_bytes += name.size() + value->size();
  if (inode.xattr_bytes > kMaxXattrBytes) {
    return fail(Errc::no_space, "an inode's attributes take at most {} bytes", kMaxXattrBytes);
  }
  value ? transaction.put(key, std::string(*value)) : transaction.remove(key);
  inode.changed = wall_time();
  return save_changed_inode(transaction, inode);
}

Status remove_all_xattrs(kv::Transaction& transaction, const Inode& inode) {
  if (inode.xattr_bytes == 0) return {};
  for (const std::string& name : TRY(xattr_names(transaction, inode.id))) {
    transaction.remove(xattr_key(inode.id, name));
  }
  return {};
}

}  // namespace ckptfs::fs

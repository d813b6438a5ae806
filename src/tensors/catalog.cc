#include "ckptfs/tensors/catalog.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "boxes.h"
#include "ckptfs/conventions/convention.h"
#include "ckptfs/conventions/names.h"
#include "ckptfs/conventions/weights.h"
#include "ckptfs/formats/bundle.h"
#include "ckptfs/formats/dcp.h"
#include "ckptfs/formats/scanner.h"
#include "numbers.h"

namespace ckptfs::tensors {
namespace {

namespace stdfs = std::filesystem;
using formats::View;

constexpr uint64_t kHeaderStep = 4 * kKiB;
// Views may share bytes, so a small file could ask for any amount of work.
constexpr uint64_t kMostReuse = 64;
constexpr uint64_t kFreeBytes = 256 * kMiB;

constexpr std::string_view kNotUnderstood = "its format is not one that is read";

Failure not_understood() { return fail(Errc::unsupported, "{}", kNotUnderstood); }
Failure not_whole() { return fail(Errc::unsupported, "it is not whole"); }

Result<std::string> read_text(File& file, uint64_t offset, size_t size) {
  std::string text(size, '\0');
  TRY(file.read(offset, {reinterpret_cast<uint8_t*>(text.data()), size}));
  return text;
}

Result<std::string> read_all(const Source& source, size_t limit) {
  if (source.size > limit) return fail(Errc::unsupported, "{} is too large", source.path);
  return read_text(*TRY(source.open()), 0, source.size);
}

// Of the file that lies at `start` and has `size` bytes.
Result<std::vector<View>> scan_views(File& file, uint64_t start, uint64_t size) {
  formats::Scanner scanner = formats::Scanner::describing();
  while (!scanner.done() && scanner.position() < size) {
    const uint64_t at = scanner.position();
    scanner.feed(bytes_of(TRY(read_text(file, start + at, std::min(kHeaderStep, size - at)))));
  }
  if (!scanner.format().empty() && !scanner.whole(size)) return not_whole();
  std::optional<std::vector<View>> views = scanner.take_views();
  if (!views) return not_understood();
  for (View& view : *views) {
    if (view.offset > size || view.size > size - view.offset) return not_whole();
    view.offset += start;
  }
  return std::move(*views);
}

// A module that is pickled whole has these between its names.
std::string as_in_a_state_dict(std::string name) {
  for (const std::string_view table : {"_modules.", "_parameters.", "_buffers."}) {
    for (size_t at = 0; (at = name.find(table, at)) != name.npos;) {
      if (at == 0 || name[at - 1] == '.')
        name.erase(at, table.size());
      else
        ++at;
    }
  }
  return name;
}

class Builder {
 public:
  Builder(std::vector<Source> sources, const Cancellation& cancellation)
      : cancellation_(cancellation) {
    catalog_.sources = std::move(sources);
    std::ranges::sort(catalog_.sources, {}, &Source::path);
    for (const Source& source : catalog_.sources) bytes_left_ += kMostReuse * source.size;
  }

  Result<Catalog> run() {
    for (const bool is_table : {true, false}) {
      for (size_t i = 0; i < catalog_.sources.size(); ++i) {
        TRY(cancellation_.keep_going());
        const std::string& path = catalog_.sources[i].path;
        if (path.ends_with(".metadata") != is_table || claimed_.contains(i)) continue;
        const size_t before = catalog_.tensors.size();
        const Status added = is_table ? add_dcp(i) : add_file(i);
        if (added) continue;
        if (!added.is(Errc::unsupported))
          return fail(added.error().code, "{}: {}", path, added.error().message);
        if (!is_table) catalog_.tensors.resize(before);
        if (is_table || seems_to_hold_tensors(path, added.error()))
          catalog_.unread.push_back({path, added.error().message});
      }
    }
    std::erase_if(catalog_.tensors, [&](const Tensor& tensor) { return !is_covered(tensor); });
    mark_weights();
    return std::move(catalog_);
  }

 private:
  bool seems_to_hold_tensors(const std::string& path, const Error& error) const {
    const std::string name = stdfs::path(path).filename();
    return catalog_.sources.size() == 1 || error.message != kNotUnderstood ||
           (conventions::vouches_for_tensors(name) && !conventions::is_settings_name(name)) ||
           name.ends_with(".distcp") || name.ends_with(".npz") || name.ends_with(".npy");
  }

  bool is_covered(const Tensor& tensor) {
    uint64_t count = 0;
    for (const Piece& piece : tensor.pieces) count += count_of(piece.shape);
    if (count == count_of(tensor.shape)) return true;
    catalog_.unread.push_back({catalog_.sources[tensor.pieces[0].source].path,
                               fmt::format("the shards of {} do not add up", tensor.name)});
    return false;
  }

  std::optional<size_t> beside(size_t source, const std::string& name) const {
    const std::string path = stdfs::path(catalog_.sources[source].path).replace_filename(name);
    const auto found = std::ranges::lower_bound(catalog_.sources, path, {}, &Source::path);
    if (found == catalog_.sources.end() || found->path != path) return std::nullopt;
    return found - catalog_.sources.begin();
  }

  Tensor& new_tensor(size_t source, const View& view, const Shape& shape) {
    const std::string& path = catalog_.sources[source].path;
    return catalog_.tensors.emplace_back(Tensor{
        view.name.empty() ? stdfs::path(path).stem().string() : as_in_a_state_dict(view.name),
        view.dtype, shape});
  }

  void mark_weights() {
    std::set<size_t> with_a_model;
    for (const Tensor& one : catalog_.tensors) {
      if (conventions::is_under_a_model(one.name)) with_a_model.insert(one.pieces[0].source);
    }
    for (Tensor& one : catalog_.tensors) {
      const size_t source = one.pieces[0].source;
      const NumberType* const type = number_type(one.dtype);
      one.is_weight = type != nullptr && type->is_float &&
                      conventions::is_weight({catalog_.sources[source].path, one.name,
                                              one.shape.empty(), with_a_model.contains(source)});
    }
  }

  Status add_piece(Tensor& tensor, size_t source, const View& view, const Shape& origin) {
    const Piece piece{source, view.offset, origin, view.shape,
                      view.strides.empty() ? row_major(view.shape) : view.strides};
    bool fits = view.dtype == tensor.dtype && piece.shape.size() == tensor.shape.size() &&
                piece.strides.size() == piece.shape.size();
    for (size_t i = 0; fits && i < origin.size(); ++i)
      fits = origin[i] <= tensor.shape[i] && piece.shape[i] <= tensor.shape[i] - origin[i];
    const NumberType* const type = number_type(view.dtype);
    const uint64_t item_size = type != nullptr ? type->width * type->values : 0;
    if (!fits || (type != nullptr && span_of(piece.shape, piece.strides) > view.size / item_size))
      return fail(Errc::unsupported, "{} does not fit where it lies", tensor.name);
    const uint64_t bytes =
        type != nullptr ? count_of({count_of(piece.shape), item_size}) : view.size;
    if (bytes > bytes_left_ || ++pieces_ > Catalog::kMaxPieces)
      return fail(Errc::unsupported, "its tensors are too many, or far larger than their files");
    bytes_left_ -= bytes;
    tensor.bytes += bytes;
    tensor.pieces.push_back(piece);
    return {};
  }

  Status add_whole(size_t source, const View& view) {
    Status added =
        add_piece(new_tensor(source, view, view.shape), source, view, Shape(view.shape.size()));
    if (!added) catalog_.tensors.pop_back();
    return added;
  }

  Result<std::vector<View>> views_of(size_t index) const {
    const Source& source = catalog_.sources[index];
    const std::string name = stdfs::path(source.path).filename();
    const std::optional<size_t> table = beside(index, conventions::index_of(name).value_or("/"));
    const std::optional<conventions::Part> shard = conventions::part_of(name);
    if (!table || !shard) return scan_views(*TRY(source.open()), 0, source.size);
    std::vector<View> views = formats::bundle_views(
        bytes_of(TRY(read_all(catalog_.sources[*table], formats::kMaxBundleIndexSize))),
        shard->number);
    const auto sticks_out = [&](const View& view) { return view.offset + view.size > source.size; };
    if (std::ranges::any_of(views, sticks_out)) return not_whole();
    if (views.empty() && source.size > 0) return not_understood();
    return views;
  }

  Status add_file(size_t source) {
    std::vector<View> views = TRY(views_of(source));
    std::ranges::stable_sort(views, {}, &View::offset);
    for (const View& view : views) TRY(add_whole(source, view));
    return {};
  }

  Status add_dcp_item(size_t table, size_t source, File& file, const formats::DcpItem& item) {
    const uint64_t size = catalog_.sources[source].size;
    if (item.offset > size || item.size > size - item.offset)
      return fail(Errc::unsupported, "{} is not whole", item.file);
    std::vector<View> views = TRY(scan_views(file, item.offset, item.size));
    for (View& view : views)
      view.name = view.name.empty() ? item.name : item.name + "." + view.name;
    if (!item.box) {
      for (const View& view : views) TRY(add_whole(source, view));
      return {};
    }
    if (views.size() != 1) return not_understood();
    // Each rank may have a table of its own.
    const auto [found, is_new] =
        sharded_.try_emplace({stdfs::path(catalog_.sources[table].path).parent_path(), item.name},
                             catalog_.tensors.size());
    if (is_new) new_tensor(source, views[0], item.box->whole);
    Tensor& tensor = catalog_.tensors[found->second];
    Status added = tensor.shape == item.box->whole
                       ? add_piece(tensor, source, views[0], item.box->origin)
                       : not_understood();
    if (tensor.pieces.empty()) {
      catalog_.tensors.pop_back();
      sharded_.erase(found);
    }
    return added;
  }

  Status add_dcp(size_t table) {
    auto items = formats::dcp_items(
        bytes_of(TRY(read_all(catalog_.sources[table], formats::kMaxDcpMetadataSize))));
    if (!items) return fail(Errc::unsupported, "it is not understood, or has too many shards");
    std::ranges::sort(*items, {}, [](auto& item) { return std::tie(item.file, item.offset); });
    for (const formats::DcpItem& item : *items)
      claimed_.insert(beside(table, item.file).value_or(table));
    std::unique_ptr<File> file;
    std::optional<size_t> open;
    for (const formats::DcpItem& item : *items) {
      TRY(cancellation_.keep_going());
      const std::optional<size_t> source = beside(table, item.file);
      if (!source) return fail(Errc::unsupported, "{} is missing", item.file);
      if (std::exchange(open, source) != source) file = TRY(catalog_.sources[*source].open());
      TRY(add_dcp_item(table, *source, *file, item));
    }
    return {};
  }

  const Cancellation& cancellation_;
  Catalog catalog_;
  std::set<size_t> claimed_;                                       // By a DCP table.
  std::map<std::pair<std::string, std::string>, size_t> sharded_;  // By directory and name.
  size_t pieces_ = 0;
  uint64_t bytes_left_ = kFreeBytes;
};

}  // namespace

Result<Catalog> catalog_of(std::vector<Source> sources, const Cancellation& cancellation) {
  return Builder(std::move(sources), cancellation).run();
}

}  // namespace ckptfs::tensors

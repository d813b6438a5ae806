#include "imager.h"

#include <algorithm>

#include "ckptfs/base/log.h"
#include "ckptfs/base/random.h"

namespace ckptfs::remote {
namespace {

// So that images cost no more traffic than the log does, and a long log no more time than an image.
constexpr uint64_t kLeastLogBytes = 64 * kMiB;
constexpr uint64_t kBytesPerRequest = 64 * kKiB;

Failure stopped() { return fail(Errc::cancelled, "the store is closing"); }

}  // namespace

Imager::Imager(Outbox& outbox, Connection& connection, Persistence& persistence,
               uint64_t segments_per_image)
    : outbox_(outbox),
      connection_(connection),
      persistence_(persistence),
      segments_per_image_(segments_per_image),
      worker_("ckptfs-image", 1, ThreadPool::Priority::low) {}

void Imager::consider(uint64_t newest_image, uint64_t segment_bytes) {
  log_bytes_ += segment_bytes;
  if (worker_.unfinished() > 0 || !is_due(newest_image)) return;
  worker_.submit([this, newest_image] {
    const Status made = make(newest_image);
    if (!made && !made.is(Errc::cancelled)) {
      log::warning("no image of the metadata was made: {}", made.error().message);
    }
  });
}

bool Imager::is_due(uint64_t newest_image) const {
  const uint64_t segments = outbox_.shipped().segment - std::max(newest_image, last_made_.load());
  return segments >= std::max(segments_per_image_, image_bytes_ / kBytesPerRequest) ||
         log_bytes_ >= std::max(kLeastLogBytes, image_bytes_.load());
}

Status Imager::make(uint64_t newest_image) {
  if (image_bytes_ == 0 && newest_image > 0) {
    image_bytes_ = read_image(connection_.bucket(), newest_image).value_or(Image()).bytes;
    if (!is_due(newest_image)) return {};
  }
  const uint64_t segment = outbox_.shipped().segment;
  last_made_ = segment;
  log_bytes_ = 0;
  Image image = TRY(write_parts(segment));
  // It may show commits up to this one, and must not be seen before they are.
  for (const uint64_t last = TRY(outbox_.last_commit()); outbox_.shipped().commit < last;) {
    if (!connection_.stop().sleep(std::chrono::milliseconds(20))) return stopped();
  }
  const Shipped through = outbox_.shipped();
  image.through = through.segment;
  image.through_link = through.link;
  TRY(write(numbered(kImageFolder, segment), {encode_image(image)}));
  image_bytes_ = image.bytes;
  return persistence_.tidy([&] { return remove_those_before(segment); }) ? Status() : stopped();
}

Result<Image> Imager::write_parts(uint64_t segment) {
  Image image{wall_time(), random_id()};
  Commit part;
  size_t size = 0;
  const auto write_part = [&] {
    image.bytes += std::exchange(size, 0);
    return write(part_name(segment, image, image.parts++),
                 {encode_commit(std::exchange(part, {}))});
  };
  TRY(for_each(outbox_, {"", "\xff"}, [&](const kv::Entry& entry) -> Status {
    if (is_local(entry.key)) return {};
    part.writes.emplace_back(entry.key, entry.value);
    size += entry.key.size() + entry.value.size();
    return size >= kObjectSize ? write_part() : Status();
  }));
  TRY(write_part());
  return image;
}

// One that exists is from an earlier try, or is an image that serves as well.
Status Imager::write(const std::string& name, const Items& items) {
  const bool written = persistence_.tidy([&] {
    const Status outcome = write_items(connection_.bucket(), name, items);
    return outcome.is(Errc::exists) ? Status() : outcome;
  });
  return written ? Status() : stopped();
}

// The image before this one stays, with its log, in case this one is damaged.
Status Imager::remove_those_before(uint64_t segment) {
  blob::Bucket& bucket = connection_.bucket();
  std::vector<uint64_t> images = TRY(list_numbers(bucket, kImageFolder));
  std::erase_if(images, [&](uint64_t number) { return number >= segment; });
  const uint64_t spare = images.empty() ? 0 : images.back();
  for (const uint64_t number : images) {
    if (number < spare) TRY(bucket.remove(numbered(kImageFolder, number)));
  }
  for (const std::string& name : TRY(bucket.list(kPartFolder))) {
    const uint64_t number = leading_number(name).value_or(segment);
    if (number < segment && number != spare) TRY(bucket.remove(kPartFolder + name));
  }
  for (const uint64_t number : TRY(list_numbers(bucket, kLogFolder))) {
    if (number <= spare) TRY(bucket.remove(numbered(kLogFolder, number)));
  }
  return {};
}

}  // namespace ckptfs::remote

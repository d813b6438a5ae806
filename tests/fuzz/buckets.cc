// What comes from a bucket, its server or other mounts, and the files that say where that is.

#include "blob/cloud/replies.h"
#include "blob/gcs/google_credentials.h"
#include "blob/s3/aws_credentials.h"
#include "blob/s3/profile.h"
#include "ckptfs/base/units.h"
#include "ckptfs/remote/identity.h"
#include "cluster/database_identity.h"
#include "cluster/engine/leases.h"
#include "cluster/files/announcements.h"
#include "cluster/files/lock_records.h"
#include "remote/replica/log_format.h"
#include "target.h"

namespace ckptfs::fuzz {
namespace {

void check_items(std::string_view body) {
  // With its hash made right, so that the fuzzer gets behind it.
  const std::string bytes = WireWriter().raw(body).fixed64(fast_hash(bytes_of(body))).take();
  if (const auto items = remote::decode_items("name", bytes)) {
    CHECK(must(remote::decode_items("name", remote::encode_items("name", *items))) == *items);
    CHECK(!remote::decode_items("other", bytes));
  }
}

void check_records(std::string_view bytes) {
  if (const auto commit = remote::decode_commit(bytes)) {
    CHECK(must(remote::decode_commit(remote::encode_commit(*commit))).writes == commit->writes);
  }
  if (const auto snapshot = remote::decode_snapshot(bytes)) {
    CHECK(must(remote::decode_snapshot(remote::encode_snapshot(*snapshot))).id == snapshot->id);
  }
  if (const auto beat = remote::decode_beat(bytes)) {
    CHECK(must(remote::decode_beat(remote::encode_beat(*beat))).host == beat->host);
  }
}

void check_json(std::string_view text) {
  if (const auto identity = remote::decode_identity(text)) {
    CHECK(must(remote::decode_identity(remote::encode_identity(*identity))) == *identity);
  }
  if (const auto link = remote::decode_config(text)) CHECK(!link->identity.id.empty());
  if (const auto keys = blob::parse_credentials(text)) CHECK(!keys->secret.empty());
  if (const auto request = blob::parse_google_file(text))
    CHECK(printable(request->form) == request->form);
  if (const auto keys = blob::parse_token_reply(200, text))
    CHECK(!keys->token.empty() && keys->expiry);
}

void check_reply(std::string_view text) {
  const blob::Refusal refusal = blob::parse_refusal({301, {{"date", std::string(text)}}}, text);
  CHECK(refusal.region.find_first_of("./:@") == std::string::npos);
  const std::string message = blob::error_of(refusal, blob::Scheme::s3).message;
  CHECK(printable(message) == message && message.size() < 2000);
  if (const auto page = blob::parse_listing(text)) CHECK(page->keys.size() <= text.size());
  CHECK(blob::length_of_range(text, 5, 100).value_or(0) <= 100);
}

void check_settings(std::string_view text) {
  if (const auto url = blob::CloudUrl::parse(text)) {
    CHECK(must(blob::CloudUrl::parse(url->text())).text() == url->text());
  }
  const std::string profile = blob::without_margins(text);
  CHECK(profile.size() <= text.size() + 1 && !profile.starts_with(' '));
  const blob::UrlParts parts(text);
  CHECK(text.ends_with(parts.target) && parts.host.find('/') == std::string_view::npos);
}

void check_shared_records(std::string_view bytes) {
  if (const auto identity = cluster::decode_database_identity(bytes))
    CHECK(identity->id.size() < bytes.size());
  if (const auto locks = cluster::decode_locks(bytes)) CHECK(locks->size() <= bytes.size() / 20);
  if (const auto writers = cluster::decode_announcements(bytes))
    CHECK(writers->all.size() <= bytes.size());
  if (const auto lease = cluster::decode_lease({"}12345678", std::string(bytes)})) {
    CHECK(lease->membership.host.size() < bytes.size());
  }
}

constexpr std::array kChecks = {check_items, check_records,  check_json,
                                check_reply, check_settings, check_shared_records};

void run(std::string_view input) {
  WireReader in(input);
  const auto check = kChecks[in.byte() % kChecks.size()];
  check(text_of(exact(in.rest())));
}

Seeds seeds() {
  const std::string commit =
      remote::encode_commit({{1, 2}, {{{3}, 4}}, {{5}}, {{"key", "value"}, {"gone", {}}}});
  const std::string items = remote::encode_items("name", {commit, ""});
  const std::array<Seeds, kChecks.size()> by_check = {{
      {items.substr(0, items.size() - 8)},
      {commit, remote::encode_snapshot({{1, 2}, "id", 3, 4, 5, 6}),
       remote::encode_beat({{1, 2}, "host", "mounted", 3, {4, 5}})},
      {remote::encode_identity({"id", "fingerprint"}), R"({"url": "s3://a/b", "id": "c"})",
       R"({"AccessKeyId": "a", "SecretAccessKey": "b", "Expiration": "2030-01-01T00:00:00.5Z"})",
       R"({"type": "authorized_user", "refresh_token": "a/b", "access_token": "c", "expires_in": 9})",
       R"({"type": "service_account", "client_email": "a", "private_key": "b"})"},
      {"<Error><Code>RequestTimeTooSkewed</Code><Message>a&amp;b</Message><Region>c</Region></"
       "Error>",
       "bytes 5-9/10",
       "<ListBucketResult><Contents><Key>a</Key></Contents><IsTruncated>true</IsTruncated>"
       "<NextContinuationToken>b</NextContinuationToken></ListBucketResult>"},
      {"s3://bucket/a/b", "GS://bucket/a /", "https://host:1/a?b",
       " [default]\n  a = b\n  s3 =\n    c = d\r\n"},
      {WireWriter().varint(1).varint(0).text("id").fixed64(0).text("/a").text("").text("").take(),
       WireWriter().byte(2).byte(1).fixed64(1).varint(0).varint(9).fixed64(2).raw("\3\4").take(),
       WireWriter().varint(1).varint(2).fixed64(1).time({1, 2}).take(),
       WireWriter().varint(1).text("host").varint(2).text("").raw("\1\2\3\4\5\6").take()},
  }};
  Seeds all;
  for (size_t check = 0; check < by_check.size(); ++check) {
    for (const std::string& seed : by_check[check]) all.push_back(static_cast<char>(check) + seed);
  }
  return all;
}

}  // namespace

const Target buckets_target{seeds, run};

}  // namespace ckptfs::fuzz

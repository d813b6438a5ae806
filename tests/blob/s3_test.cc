// What no test server here says or is given. tests/mount/remote/ has the rest.
#include "blob/s3/credentials.h"
#include "blob/s3/replies.h"
#include "blob/s3/shell.h"
#include "ckptfs/blob/s3_bucket.h"
#include "support/expect.h"

namespace ckptfs::test {
namespace {

using blob::Profile;

TEST(S3UrlTest, IsNormalisedOrRefused) {
  EXPECT_EQ(must(blob::S3Url::parse("s3://bucket")).prefix, "");
  EXPECT_EQ(must(blob::S3Url::parse("s3://bucket//a//b/")).text(), "s3://bucket/a/b");
  for (const char* text : {"s3://", "s3:///a", "s3://a b", "s3://a/../b", "gs://a", "s3://a/\n"}) {
    EXPECT_TRUE(fails_with(blob::S3Url::parse(text), Errc::invalid)) << text;
  }
  EXPECT_EQ(blob::S3Url::parse("s3://id:secret@a").error().message.find("secret"),
            std::string::npos);
}

TEST(ProfileTest, TheDialectOfTheAwsTools) {
  const std::string_view text =
      "\xEF\xBB\xBF[profile other]\r\nregion = no\r\n"
      "[ profile  \"ours\" ] # ours\r\n  Region: eu-west-1 \r\n  ; region = no\r\n"
      "  s3 =\r\n    region = nested\r\n  token = a=b;c #d";
  Profile profile;
  EXPECT_TRUE(blob::read_section(text, "profile ours", profile));
  EXPECT_EQ(profile, (Profile{{"region", "eu-west-1"}, {"s3", ""}, {"token", "a=b;c #d"}}));
  EXPECT_FALSE(blob::read_section(text, "ours", profile));
}

TEST(CredentialsTest, ExpiriesInAnyZone) {
  for (const char* time : {"2030-01-01T00:00:00Z", "2030-01-01T02:00:00.123+02:00"}) {
    const std::string json =
        fmt::format(R"({{"AccessKeyId": "a", "SecretAccessKey": "b", "Expiration": "{}"}})", time);
    EXPECT_EQ(must(blob::parse_credentials(json)).expiry, Timestamp{1893456000}) << time;
  }
  EXPECT_TRUE(fails_with(blob::parse_credentials("[]"), Errc::denied));
}

TEST(ShellTest, ACommandIsBounded) {
  const std::chrono::seconds second{1};
  EXPECT_EQ(must(blob::output_of("echo a", 60 * second, 10)), "a\n");
  EXPECT_TRUE(fails_with(blob::output_of("yes", 60 * second, 10), Errc::io, "too much"));
  EXPECT_TRUE(fails_with(blob::output_of("sleep 1000", second, 10), Errc::io, "over 1 s"));
}

TEST(RepliesTest, Errors) {
  const auto outcome = [](const blob::HttpReply& reply, std::string_view inside) -> Status {
    return Failure(blob::error_of(reply, fmt::format("<Error>{}</Error>", inside)));
  };
  EXPECT_TRUE(fails_with(outcome({301, {{"x-amz-bucket-region", "eu-north-1"}}}, ""), Errc::invalid,
                         "AWS_REGION=eu-north-1"));
  EXPECT_TRUE(
      fails_with(outcome({409}, "<Code>ConditionalRequestConflict</Code>"), Errc::unavailable));
  EXPECT_TRUE(fails_with(outcome({502}, "<html"), Errc::unavailable, "502"));
  // Only the server itself may say that an object is missing.
  EXPECT_TRUE(fails_with(outcome({404}, ""), Errc::io));
}

TEST(RepliesTest, ListingsAndRanges) {
  const auto page = must(blob::parse_listing(
      "<ListBucketResult><Contents><Key>a&amp;b</Key></Contents><IsTruncated>true</IsTruncated>"
      "<NextContinuationToken>x/y=</NextContinuationToken></ListBucketResult>"));
  EXPECT_EQ(page.keys, std::vector<std::string>{"a&b"});
  EXPECT_EQ(page.next_token, "x/y=");
  EXPECT_FALSE(blob::parse_listing("<ListBucketResult><Contents>"));
  EXPECT_EQ(must(blob::length_of_range("bytes 5-9/10", 5, 100)), 5U);
  for (const char* range : {"", "bytes 0-9/10", "bytes 5-7/10", "bytes 5-9/*"}) {
    EXPECT_FALSE(blob::length_of_range(range, 5, 100)) << range;
  }
}

}  // namespace
}  // namespace ckptfs::test

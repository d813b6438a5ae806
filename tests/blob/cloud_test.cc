// What no test server here says or is given. tests/mount/remote/ has the rest.
#include <cstdlib>

#include "blob/cloud/replies.h"
#include "blob/gcs/google_credentials.h"
#include "blob/s3/aws_credentials.h"
#include "blob/s3/s3_provider.h"
#include "blob/s3/shell.h"
#include "ckptfs/blob/cloud_bucket.h"
#include "support/expect.h"

namespace ckptfs::test {
namespace {

TEST(CloudUrlTest, IsNormalisedOrRefused) {
  EXPECT_EQ(must(blob::CloudUrl::parse("s3://bucket")).prefix, "");
  EXPECT_EQ(must(blob::CloudUrl::parse("s3://bucket//a//b/")).text(), "s3://bucket/a/b");
  for (const char* text : {"s3://", "s3:///a", "s3://a b", "s3://a/../b", "az://a", "s3://a/\n"}) {
    EXPECT_TRUE(fails_with(blob::CloudUrl::parse(text), Errc::invalid)) << text;
  }
  EXPECT_EQ(blob::CloudUrl::parse("s3://id:secret@a").error().message.find("secret"),
            std::string::npos);
}

TEST(CloudUrlTest, SchemesAndBlanks) {
  EXPECT_EQ(must(blob::CloudUrl::parse("Gs://Old_Name/Run")).text(), "gs://Old_Name/Run");
  EXPECT_TRUE(blob::CloudUrl::is_meant("\tS3://a"));
  EXPECT_FALSE(blob::CloudUrl::is_meant("./s3://a"));
  EXPECT_TRUE(fails_with(blob::CloudUrl::parse("s3://a/b\r/c"), Errc::invalid, "(CR)"));
  EXPECT_TRUE(fails_with(blob::CloudUrl::parse("s3:// a/b"), Errc::invalid, "has a space"));
  EXPECT_EQ(must(blob::CloudUrl::parse("s3://a/b /")).text(), "s3://a/b /");
}

// Requests are prepared, and never sent.
class AddressTest : public testing::Test {
 protected:
  AddressTest() {
    for (const char* file : {"AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"})
      ::setenv(file, "/dev/null", 1);
    for (const char* name : {"AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_USE_FIPS_ENDPOINT",
                             "AWS_USE_DUALSTACK_ENDPOINT"}) {
      ::unsetenv(name);
    }
  }

  std::string url_of(const std::string& bucket, const std::string& region,
                     const std::string& endpoint = "", const blob::Refusal& refusal = {}) {
    const auto provider = must(blob::s3_provider({{bucket}, endpoint, region}, http_));
    provider->follow(refusal);
    blob::HttpRequest request{"GET", "key"};
    must(provider->prepare(request, {"id", "secret"}, {}));
    return request.url;
  }

 private:
  Cancellation stop_{[] { return true; }};
  blob::Http http_{"", std::chrono::seconds(1), stop_};
};

TEST_F(AddressTest, OnAws) {
  EXPECT_EQ(url_of("runs", "us-east-1"), "https://runs.s3.us-east-1.amazonaws.com/key");
  EXPECT_EQ(url_of("a.b.c", "cn-north-1"), "https://s3.cn-north-1.amazonaws.com.cn/a.b.c/key");
  EXPECT_EQ(url_of("runs", "us-east-1", "", {.status = 301, .region = "eu-north-1"}),
            "https://runs.s3.eu-north-1.amazonaws.com/key");
}

TEST_F(AddressTest, Elsewhere) {
  EXPECT_EQ(url_of("runs", "auto", "https://host:9/base"), "https://host:9/base/runs/key");
  EXPECT_EQ(url_of("A_b", "my_region", "http://[::1]:9"), "http://[::1]:9/A_b/key");
  EXPECT_EQ(url_of("runs", "US-EAST-04A", "https://host", {400, "PathStyleRequestNotAllowed"}),
            "https://runs.host/key");
}

TEST(CredentialsTest, GooglesFilesAndReplies) {
  EXPECT_TRUE(fails_with(blob::parse_google_file(R"({"type": "external_account"})"), Errc::denied,
                         "'external_account' is not supported"));
  EXPECT_TRUE(fails_with(blob::parse_google_file(R"({"type": "service_account"})"), Errc::denied,
                         "private_key"));
  EXPECT_TRUE(fails_with(blob::parse_token_reply(503, "<html>"), Errc::unavailable));
  EXPECT_TRUE(fails_with(blob::parse_token_reply(200, R"({"expires_in": 9})"), Errc::denied));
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
    return Failure(blob::error_of(
        blob::parse_refusal(reply, fmt::format("<Error>{}</Error>", inside)), blob::Scheme::s3));
  };
  EXPECT_TRUE(fails_with(outcome({301, {{"x-amz-bucket-region", "eu-north-1"}}}, ""), Errc::invalid,
                         "region eu-north-1"));
  EXPECT_EQ(blob::parse_refusal({301, {{"x-amz-bucket-region", "example.com"}}}, "").region, "");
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

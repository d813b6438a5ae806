#include <libpq-fe.h>

#include "ckptfs/kv/postgres.h"

namespace ckptfs::kv {
namespace {

void add_setting(std::string& settings, std::string_view keyword, std::string_view value) {
  settings += fmt::format("{}{}='", settings.empty() ? "" : " ", keyword);
  for (const char c : value) {
    if (c == '\'' || c == '\\') settings += '\\';
    settings += c;
  }
  settings += '\'';
}

}  // namespace

Result<PostgresAddress> PostgresAddress::parse(const std::string& text) {
  char* complaint = nullptr;
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options(
      PQconninfoParse(text.c_str(), &complaint), &PQconninfoFree);
  if (!options || text.empty()) {
    // What libpq quotes may be a password, or the whole URL.
    std::string cause = complaint != nullptr ? complaint : "it is empty";
    PQfreemem(complaint);
    const bool quotes_a_keyword = cause.starts_with("invalid URI query parameter");
    cause.resize(std::min(cause.size(), cause.find(quotes_a_keyword ? '\n' : '"')));
    cause.resize(cause.find_last_not_of(" :\n") + 1);
    return fail(Errc::invalid, "expected postgres://user@host:port/database ({})", cause);
  }
  PostgresAddress address;
  std::map<std::string_view, std::string> given;
  for (const PQconninfoOption* option = options.get(); option->keyword != nullptr; ++option) {
    if (option->val == nullptr) continue;
    given[option->keyword] = option->val;
    add_setting(address.settings, option->keyword, option->val);
    const bool secret = option->dispchar[0] == '*';
    if (!secret) add_setting(address.without_secrets, option->keyword, option->val);
  }
  const auto part = [&](const char* before, const char* keyword, const char* after) {
    return given.contains(keyword) ? before + given[keyword] + after : "";
  };
  address.name = "postgres://" + part("", "user", "@") + part("", "host", "") +
                 part(":", "port", "") + part("/", "dbname", "") + part("?service=", "service", "");
  return address;
}

}  // namespace ckptfs::kv

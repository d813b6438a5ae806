#include <libpq-fe.h>
#include <unistd.h>

#include "ckptfs/kv/postgres.h"

namespace ckptfs::kv {
namespace {

using Options = std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)>;

bool names_a_host(const Options& options) {
  for (const PQconninfoOption* option = options.get(); option->keyword != nullptr; ++option) {
    const std::string_view keyword = option->keyword;
    if ((keyword == "host" || keyword == "hostaddr") && option->val != nullptr && *option->val != 0)
      return true;
  }
  return false;
}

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
  const Options options(PQconninfoParse(text.c_str(), &complaint), &PQconninfoFree);
  if (!options || text.empty()) {
    // Drop the part that libpq quotes: it may be a password, or the whole URL.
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
  address.has_host = names_a_host(options);
  return address;
}

std::string PostgresAddress::settings_on_this_machine() const {
  // Distributions keep the socket here, but the bundled libpq would look in /tmp.
  constexpr const char* kSockets = "/var/run/postgresql";
  if (has_host || ::access(kSockets, X_OK) != 0) return settings;
  // This sends nothing. It makes libpq read its variables, its service file and ~/.pgpass, whose
  // lines for localhost hold only for the folder that libpq was built with.
  const std::unique_ptr<PGconn, decltype(&PQfinish)> draft(PQconnectStart(settings.c_str()),
                                                           &PQfinish);
  const Options resolved(PQconninfo(draft.get()), &PQconninfoFree);
  if (!resolved || names_a_host(resolved)) return settings;
  std::string local = settings;
  add_setting(local, "host", kSockets);
  add_setting(local, "password", PQpass(draft.get()));
  return local;
}

}  // namespace ckptfs::kv

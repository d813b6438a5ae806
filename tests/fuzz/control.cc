// Requests to a mount. An input is a byte for who asks and how, and then lines: a digit for the
// directory and a request, in which <text> stands for the text in hexadecimal.

#include <nlohmann/json.hpp>

#include "ckptfs/admin/commands.h"
#include "ckptfs/fs/walk.h"
#include "ckptfs/fuse/server.h"
#include "ckptfs/kv/tables.h"
#include "sample_volume.h"

namespace ckptfs::fuzz {
namespace {

using admin::Json;
using fuse::ControlPacket;

constexpr int kMaxRequests = 4;  // Each clone can double the tree.
constexpr fs::Caller kStranger{54321, 54321};

struct Client {
  bool stranger = false;
  bool read_only = false;
  bool guessed = false;  // One of its requests has held the secret name, which may then be echoed.
};

SampleVolume& sample() {
  static SampleVolume volume;
  return volume;
}

std::string with_hex(std::string_view line) {
  std::string request;
  for (size_t end = 0; (end = line.find('>', line.find('<'))) != line.npos;) {
    const size_t begin = line.find('<');
    request += line.substr(0, begin);
    request += '"' + to_hex(bytes_of(line.substr(begin + 1, end - begin - 1))) + '"';
    line.remove_prefix(end + 1);
  }
  return (request += line).substr(0, ControlPacket().text.size());
}

Json ask(const Client& client, InodeId directory, const std::string& request) {
  fuse::Server server(sample().volume(), client.read_only);
  const fs::Caller caller = client.stranger ? kStranger : fs::Caller();
  const auto conversation = must(server.start(caller, directory, request));
  std::string text;
  for (ControlPacket packet; packet.state != ControlPacket::last;) {
    packet = conversation->receive();
    CHECK(packet.length <= packet.text.size());
    text.append(packet.text.data(), packet.length);
  }
  Json reply = Json::parse(text);
  CHECK(reply.size() == 1 && (reply.contains("result") || reply.at("error").is_string()));
  return reply;
}

Result<Json> run_unmounted(const Json& request) {
  Progress progress;
  return admin::run_command({sample().volume(), {}, fs::kRoot, progress}, request);
}

// The live tree, but for what is at or below `except`.
std::string live_tree(std::string_view except) {
  std::string all;
  must(fs::walk(sample().volume().records(), fs::kRoot, [&](auto& path, const fs::Inode& inode) {
    const std::string& name = inode.place.name;
    CHECK(name.size() <= fs::kMaxNameLength && name != "." && name != "..");
    CHECK(name.find_first_of(std::string_view("/\0", 2)) == name.npos);
    if (except.empty() || !path.starts_with(except)) all += path + fs::encode_inode(inode);
    return Status();
  }));
  return all;
}

void audit_and_reset() {
  if (!sample().has_changed()) return;
  const Json report = must(run_unmounted({{"command", "check"}, {"read_data", true}}));
  if (report["ok"] != true) throw std::runtime_error(report.dump());
  sample().reset();
}

// The one command that writes outside the store. It only ever gets a target of ours, and only the
// sample's own names and links.
void check_export(const Json& asked) {
  audit_and_reset();
  const test::TempDirectory folder;
  Json request = {{"command", "export"}, {"target", to_hex(bytes_of(folder / "out"))}};
  if (asked.contains("path") && asked["path"].is_primitive()) request["path"] = asked["path"];
  CHECK(
      ask({}, fs::kRoot, request.dump().substr(0, ControlPacket().text.size())).contains("error"));
  CHECK(std::filesystem::is_empty(folder.path()));

  const Result<Json> exported = run_unmounted(request);
  CHECK(!exported || exported->at("damaged").empty());
  for (const auto& made : std::filesystem::recursive_directory_iterator(folder.path())) {
    CHECK(made.path().string().starts_with(folder / "out"));
    // Those of history are read-only, and could not be emptied.
    if (!made.is_symlink()) permissions(made.path(), std::filesystem::perms::owner_all);
  }
}

// What only a command may change: snapshots and policies.
std::string choices() {
  std::string all;
  for (const kv::Table table : {kv::Table::snapshot, kv::Table::policy}) {
    for (const auto& [key, value] :
         must(sample().volume().records().scan(all_of(table), SIZE_MAX))) {
      all += key + value;
    }
  }
  return all;
}

void check_request(Client& client, InodeId directory, const std::string& text) {
  const Json request = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  const auto has = [&](const char* field, const Json& value) {
    return request.contains(field) && request[field] == value;
  };
  if (has("command", "export")) return check_export(request);
  for (const Json& value : request) {
    const std::string given = value.is_string() ? value.get<std::string>() : "";
    client.guessed |= (given + from_hex(given)).find(SampleVolume::kSecret) != given.npos;
  }

  const bool edits = has("command", "restore") || has("command", "clone") ||
                     has("command", "heal") || has("command", "undelete");
  const std::string before = live_tree(""), others_before = edits ? live_tree("shared") : "";
  const std::string chosen_before = choices();
  const Json reply = ask(client, directory, text);
  const bool inert = client.read_only || reply.contains("error") ||
                     (has("dry_run", true) && !has("command", "snapshot create"));
  if (inert || !edits) CHECK(live_tree("") == before);
  if (inert) CHECK(choices() == chosen_before);
  if (!client.stranger) return;
  CHECK(!edits || live_tree("shared") == others_before);
  CHECK(client.guessed || reply.dump().find(SampleVolume::kSecret) == std::string::npos);
}

void run(std::string_view input) {
  WireReader in(input);
  const uint8_t how = in.byte();
  Client client{.stranger = (how & 1) != 0, .read_only = (how & 2) != 0};
  std::vector<InodeId> directories;
  for (const char* path : {"", "run", "shared", "run/step-1", "run/.ckptfs", "run/.ckptfs/versions",
                           "run/.ckptfs/snapshots/best"}) {
    directories.push_back(sample().id_of(path));
  }
  directories.push_back({999});  // One that has gone.
  std::string_view lines = in.rest();
  for (int count = 0; count < kMaxRequests && !lines.empty(); ++count) {
    const InodeId directory = directories[bytes_of(lines)[0] % directories.size()];
    const std::string_view line = lines.substr(1, lines.find('\n', 1) - 1);
    lines.remove_prefix(std::min(lines.size(), line.size() + 2));
    check_request(client, directory, with_hex(line));
  }
  audit_and_reset();
}

Seeds seeds() {
  const std::string target =
      fmt::format(R"("target_directory":{},"target_name":<new>)", sample().id_of("shared").value);
  const std::vector<std::string> lines = {
      R"(0{"command":"status"})",
      R"(0{"command":"sync","closed_files_only":true})",
      R"(1{"command":"du","below":<notes>})",
      R"(0{"command":"gc","dry_run":false})",
      R"(0{"command":"check","read_data":true})",
      R"(0{"command":"export","path":<run/.ckptfs/snapshots/best>})",
      R"(0{"command":"versions","below":<private>})",
      R"(1{"command":"snapshot create","name":<new>})",
      R"(0{"command":"snapshot list","below":<run/gone>})",
      R"(1{"command":"snapshot delete","name":<best>})",
      R"(1{"command":"policy","keep_last":1,"keep_within_seconds":0,"auto_heal":true})",
      R"(1{"command":"policy","max_age_seconds":0,"inherit":false,"force":true})",
      R"(1{"command":"policy","keep_every":100})",
      R"(1{"command":"trash"})",
      R"(1{"command":"undelete","below":"61","partial":true})",
      R"(1{"command":"purge","below":"61","dry_run":true})",
      R"(1{"command":"du","children":true})",
      R"(1{"command":"prune","all":true})",
      R"(1{"command":"diff","from":<best>,"to":<latest>})",
      R"(0{"command":"diff","below":<private>,"from":<best>})",
      R"(1{"command":"restore","from":<1>,"dry_run":false})",
      R"(1{"command":"restore","below":<gone>,"from":<best>})",
      R"(1{"command":"restore","from":<best>,"only":<step-1>,)" + target + "}",
      R"(6{"command":"clone","below":<twin>,)" + target + "}",
      R"(1{"command":"latest","pattern":<step-*>})",
      R"(0{"command":"ls"})",
      R"(1{"command":"heal","undo":1})",
      R"(1{"command":"heal","dry_run":false})"};
  const std::vector<Json> wrong = {nullptr, -1, 1e99, UINT64_MAX, "2e2e", true, {1}, {{"a", 1}}};
  Seeds all;
  size_t turn = 0;
  for (const std::string& line : lines) {
    for (const char* how : {"0", "1", "2"}) all.push_back(how + line);
    all.push_back("0" + line + "\n" + lines[all.size() * 5 % lines.size()]);
    const Json good = Json::parse(with_hex(line.substr(1)));
    for (const auto& field : good.items()) {
      Json bad = good;
      bad[field.key()] = wrong[turn++ % wrong.size()];
      all.push_back("0" + line.substr(0, 1) + bad.dump());
    }
  }
  return all;
}

}  // namespace

const Target control_target{seeds, run};

}  // namespace ckptfs::fuzz

#include "ckptfs/service/metrics.h"

#include <arpa/inet.h>
#include <prometheus/exposer.h>
#include <prometheus/metric_family.h>

#include <charconv>
#include <nlohmann/json.hpp>

#include "ckptfs/admin/commands.h"
#include "ckptfs/base/units.h"

namespace ckptfs::service {
namespace {

using prometheus::ClientMetric;
using prometheus::MetricFamily;
using prometheus::MetricType;

struct Metric {
  std::string_view name;  // Counters end in "_total". Entries of one name must be adjacent.
  const char* field;      // A JSON pointer into the status.
  const char* help;
  const char* label = nullptr;
  const char* value = nullptr;
};

constexpr const char* kSaved = "Bytes that did not have to be stored";
constexpr const char* kLookups = "Reads of a chunk, by whether it was decoded or on its way";
constexpr std::array kMetrics = {
    Metric{"written_bytes_total", "/written_bytes", "Bytes that programs wrote"},
    Metric{"read_bytes_total", "/read_bytes", "Bytes read, past the kernel's cache"},
    Metric{"buffer_size_bytes", "/buffer_bytes", "The size of the write buffer"},
    Metric{"buffered_bytes", "/buffered_bytes", "How much of the write buffer is in use"},
    Metric{"writers_waited_seconds_total", "/writers_waited_seconds",
           "Time that writes waited for the buffer, uploads or space"},
    Metric{"durability_lag_seconds", "/durability_lag_seconds",
           "The age of the oldest commit that is not durable"},
    Metric{"ingested_bytes_total", "/ingested_bytes", "Bytes cut into chunks and hashed"},
    Metric{"saved_bytes_total", "/duplicate_bytes", kSaved, "cause", "deduplication"},
    Metric{"saved_bytes_total", "/compression_saved_bytes", kSaved, "cause", "compression"},
    Metric{"saved_bytes_total", "/delta_saved_bytes", kSaved, "cause", "deltas"},
    Metric{"cache_lookups_total", "/cache_hits", kLookups, "result", "hit"},
    Metric{"cache_lookups_total", "/cache_misses", kLookups, "result", "miss"},
    Metric{"interrupted_saves_total", "/interrupted_saves", "Files whose writers were killed"},
    Metric{"evictions_total", "/evictions", "Parts of history that were given up for space"},
    Metric{"damaged_chunks_total", "/damaged_chunks", "Chunks newly found damaged"},
    Metric{"mended_packs_total", "/mended_packs", "Damaged packs that their parity has mended"},
    Metric{"available_bytes", "/available_bytes", "What writes would still accept"},
    Metric{"errors", "/error_count", "The errors that ckptfs status shows"},
    Metric{"upload_backlog_bytes", "/bucket/backlog_bytes", "Bytes not yet in the bucket"},
    Metric{"upload_lag_seconds", "/bucket/backlog_seconds",
           "The age of the oldest change that is not in the bucket"},
    Metric{"uploaded_bytes_total", "/bucket/uploaded_bytes", "Bytes sent to the bucket"},
    Metric{"downloaded_bytes_total", "/bucket/downloaded_bytes", "Bytes fetched from the bucket"},
    Metric{"cached_bytes", "/bucket/cached_bytes", "Local disk that the bucket's packs take"},
    Metric{"database_transactions_total", "/database/transactions", "Commits to the database"},
    Metric{"database_conflicts_total", "/database/conflicts", "Commits that had to be run again"},
};

class Figures final : public prometheus::Collectable {
 public:
  Figures(volume::Volume& volume, const std::string& mountpoint)
      : volume_(volume), mountpoint_(as_utf8(mountpoint)) {}

  std::vector<MetricFamily> Collect() const override {
    admin::Json status = admin::local_status(volume_);
    status["error_count"] = status["errors"].size();
    std::vector<MetricFamily> families;
    for (const Metric& metric : kMetrics) {
      const admin::Json::json_pointer field(metric.field);
      if (!status.contains(field)) continue;
      const std::string name = fmt::format("ckptfs_{}", metric.name);
      if (families.empty() || families.back().name != name) {
        const bool counts = name.ends_with("_total");
        families.push_back({name, metric.help, counts ? MetricType::Counter : MetricType::Gauge});
      }
      ClientMetric& sample = families.back().metric.emplace_back();
      sample.label.push_back({"mountpoint", mountpoint_});
      if (metric.label != nullptr) sample.label.push_back({metric.label, metric.value});
      sample.counter.value = sample.gauge.value = status[field].get<double>();
    }
    return families;
  }

 private:
  volume::Volume& volume_;
  const std::string mountpoint_;
};

class Exposed final : public MetricsServer {
 public:
  Exposed(std::shared_ptr<Figures> figures, const std::string& address)
      : figures_(std::move(figures)),
        exposer_(std::vector<std::string>{"listening_ports", address, "num_threads", "2",
                                          "request_timeout_ms", "5000"}) {
    exposer_.RegisterCollectable(figures_);
  }

 private:
  const std::shared_ptr<Figures> figures_;
  prometheus::Exposer exposer_;
};

bool is_address(const std::string& host) {
  in6_addr parsed{};
  if (!host.starts_with('[') || !host.ends_with(']'))
    return ::inet_pton(AF_INET, host.c_str(), &parsed) == 1;
  return ::inet_pton(AF_INET6, host.substr(1, host.size() - 2).c_str(), &parsed) == 1;
}

}  // namespace

Result<std::string> parse_listen_address(const std::string& text) {
  const size_t colon = text.rfind(':');
  std::string host = colon == std::string::npos ? "" : text.substr(0, colon);
  if (host.empty() || host == "localhost") host = "127.0.0.1";
  const std::string digits = text.substr(colon + 1);
  uint16_t port = 0;
  const char* const end = digits.data() + digits.size();
  if (std::from_chars(digits.data(), end, port).ptr != end || port == 0 || !is_address(host)) {
    return fail(Errc::invalid,
                "'{}' is not a port or an address; write it like 9477 or 0.0.0.0:9477",
                printable(text));
  }
  return fmt::format("{}:{}", host, port);
}

Result<std::unique_ptr<MetricsServer>> MetricsServer::start(volume::Volume& volume,
                                                            const std::string& mountpoint,
                                                            const std::string& address) {
  const std::string where = TRY(parse_listen_address(address));
  try {
    return std::make_unique<Exposed>(std::make_shared<Figures>(volume, mountpoint), where);
  } catch (const std::exception&) {  // The exception gives no cause.
    return fail(Errc::busy,
                "cannot serve metrics on {}: the port is in use or reserved, or the address is not "
                "this machine's; choose another with --metrics",
                where);
  }
}

}  // namespace ckptfs::service
